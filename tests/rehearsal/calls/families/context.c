/* Contexts, and their settings. */
#include "context.h"

#include "kernels.h"
#include "streams.h"

static unsigned retained;

static int destroy(const struct object *context)
{
    return cuCtxDestroy(context->value);
}

KIND(CONTEXT, "context", destroy);

static void empty_stack(void)
{
    while (cuCtxPopCurrent(NULL) == CUDA_SUCCESS)
        continue;
    MUST(cudaSetDevice(0));
    for (; retained; retained--)
        MUST(cuDevicePrimaryCtxRelease(0));
}

/* A capture in a per-thread stream could not be found again from another context. */
static void changes_context(void)
{
    if (is_capturing(CU_STREAM_PER_THREAD))
        drop_step();
    at_sequence_end(empty_stack);
}

bool has_several_contexts(void)
{
    for (const struct object *each = NULL; (each = object_after(each, CONTEXT));)
        if (!each->borrowed)
            return true;
    return false;
}

CUgraph instantiated(void)
{
    CUgraph graph = handle(GRAPH);
    /* A built graph's kernels are launched into a capture in the current context. */
    if (graph && !picked(GRAPH)->detail && has_several_contexts())
        topic("work-across-contexts");
    model()->detail = picked(GRAPH)->detail;
    return graph;
}

/* Those of the runtime's kernels outlast a reset. */
static void restore_preferences(void)
{
    const void *kernels[] = {bare, with_arguments, narrow};
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        MUST(cudaFuncSetCacheConfig(kernels[i], cudaFuncCachePreferNone));
}

static void note_preference(void *unused)
{
    (void)unused;
    at_sequence_end(restore_preferences);
}

int cache_preference(void)
{
    on_success(note_preference, NULL);
    return between(0, 3, BAD(4, -1));
}

CUcontext context(void)
{
    return handle(CONTEXT);
}

unsigned context_flags(void)
{
    return value(GOOD(0, CU_CTX_SCHED_SPIN, CU_CTX_SCHED_YIELD, CU_CTX_SCHED_BLOCKING_SYNC,
                      CU_CTX_MAP_HOST, CU_CTX_LMEM_RESIZE_TO_MAX, CU_CTX_SYNC_MEMOPS),
                 BAD(3, 7, 1 << 16));
}

CUcontext *new_context(void)
{
    changes_context();
    if (!one_in(8))
        drop_step();
    if (any_capture())
        topic("what-contexts-share");
    return made(CONTEXT);
}

CUcontext pushed_context(void)
{
    changes_context();
    return context();
}

CUcontext *popped_context(void)
{
    changes_context();
    return out_handle(CONTEXT);
}

/* The first form counts a primary context's holders, and NVIDIA's cuBLAS may be one of them. */
CUcontext *context_popped_by_first_form(void)
{
    CUcontext current;
    MUST(cuCtxGetCurrent(&current));
    bool is_own = false;
    for (const struct object *each = NULL; (each = object_after(each, CONTEXT));)
        is_own |= each->value == current && !each->borrowed;
    if (current && !is_own && !retained)
        drop_step();
    return popped_context();
}

static void forget_contents(void *context)
{
    objects_forget_context(context);
}

static void ends(CUcontext context)
{
    changes_context();
    if (any_capture())
        drop_step();
    on_success(forget_contents, context);
}

/* A stack that still names a context after its end is of no use to a program. */
static void leave_ended(void *context)
{
    CUcontext stack[512];
    size_t depth = 0;
    while (depth < COUNT_OF(stack) && cuCtxPopCurrent(&stack[depth]) == CUDA_SUCCESS)
        depth++;
    while (depth--)
        if (stack[depth] != context)
            MUST(cuCtxPushCurrent(stack[depth]));
}

CUcontext ending_context(void)
{
    CUcontext context = ending(CONTEXT);
    if (context) {
        ends(context);
        on_success(leave_ended, context);
    }
    return context;
}

static void count_retain(void *change)
{
    retained += (intptr_t)change;
}

static CUcontext *retained_context(void)
{
    changes_context();
    on_success(count_retain, (void *)1);
    return found(CONTEXT, 0);
}

int released_device(void)
{
    if (!retained)
        drop_step();
    on_success(count_retain, (void *)-1);
    return device();
}

static void restart(void *unused)
{
    (void)unused;
    MUST(cudaSetDevice(0));
}

int reset_device(void)
{
    const struct object *primary = NULL;
    while ((primary = object_after(primary, CONTEXT)) && !primary->borrowed)
        continue;
    if (!primary || !one_in(8))
        drop_step();
    ends(primary ? primary->value : NULL);
    on_success(restart, NULL);
    return device();
}

int reset_and_released_device(void)
{
    if (!retained)
        drop_step();
    on_success(count_retain, (void *)-1);
    return reset_device();
}

static int current_device(void)
{
    changes_context();
    return device();
}

/* NVIDIA's runtime refuses bad ones too, but leaves a context on the stack as it does. */
static unsigned initial_flags(void)
{
    already_wrong();
    return context_flags();
}

static CUlimit limit(void)
{
    if (has_several_contexts())
        topic("what-contexts-share");
    return model()->detail =
               between(CU_LIMIT_STACK_SIZE, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, BAD(-1, 100));
}

static size_t limit_value(void)
{
    bool is_optional = model()->detail == CU_LIMIT_PERSISTING_L2_CACHE_SIZE;
    return value(is_optional ? GOOD(0) : GOOD(0, 64, 1000, 4096), BAD(HUGE_SIZE));
}

/* The driver sets the one bit when it sees fit. */
#define OUT_FLAGS out_bits(~CU_CTX_LMEM_RESIZE_TO_MAX)

CALL(RARE, cuCtxCreate, new_context(), GIVEN(CUctxCreateParams, 0), context_flags(), device());
CALL(USUAL, cuCtxDestroy, ending_context());
CALL(USUAL, cuCtxPushCurrent, pushed_context());
CALL(RARE, cuCtxPopCurrent, popped_context());
CALL(USUAL, cuCtxSetCurrent, pushed_context());
CALL(RARE, cuCtxGetCurrent, out_handle(CONTEXT));
CALL(USUAL, cudaSetDevice, current_device());
CALL(RARE, cudaInitDevice, device(), initial_flags(),
     between(0, cudaInitDeviceFlagsAreValid, NEVER_BAD));

CALL(USUAL, cuDevicePrimaryCtxRetain, retained_context(), device());
CALL(RARE, cuDevicePrimaryCtxRelease, released_device());
CALL(RARE, cuDevicePrimaryCtxReset, reset_device());
CALL(RARE, cuDevicePrimaryCtxSetFlags, device(), context_flags());
CALL(RARE, cuDevicePrimaryCtxGetState, device(), OUT(unsigned), OUT(int));

BARE_CALL(RARE, cuCtxSynchronize);
CALL(RARE, cuCtxSynchronize_v2, context());
BARE_CALL(RARE, cudaDeviceSynchronize);

CALL(RARE, cuCtxGetDevice, OUT(CUdevice));
CALL(RARE, cuCtxGetDevice_v2, OUT(CUdevice), context());
CALL(RARE, cuCtxGetId, context(), OUT_HIDDEN(unsigned long long));
CALL(RARE, cuCtxGetApiVersion, context(), OUT(unsigned));
CALL(RARE, cuCtxGetFlags, OUT_FLAGS);
CALL(RARE, cuCtxSetFlags, context_flags());
CALL(RARE, cudaGetDeviceFlags, OUT_FLAGS);
CALL(RARE, cudaSetDeviceFlags, context_flags());
CALL(RARE, cuCtxGetCacheConfig, OUT(CUfunc_cache));
CALL(RARE, cuCtxSetCacheConfig, cache_preference());
CALL(RARE, cudaDeviceGetCacheConfig, OUT(enum cudaFuncCache));
CALL(RARE, cudaDeviceSetCacheConfig, cache_preference());
CALL(RARE, cuCtxGetLimit, OUT_BY_MODEL(size_t), limit());
CALL(RARE, cuCtxSetLimit, limit(), limit_value());
CALL(RARE, cudaDeviceGetLimit, OUT_BY_MODEL(size_t), (enum cudaLimit)limit());
CALL(RARE, cudaDeviceSetLimit, (enum cudaLimit)limit(), limit_value());
CALL(RARE, cuCtxGetStreamPriorityRange, OUT_BY_MODEL(int), OUT_BY_MODEL(int));
CALL(RARE, cudaDeviceGetStreamPriorityRange, OUT_BY_MODEL(int), OUT_BY_MODEL(int));
CALL(RARE, cuCtxEnablePeerAccess, context(), flags(0));
CALL(RARE, cuCtxDisablePeerAccess, context());
