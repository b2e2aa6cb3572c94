/* Launches, and the attributes of kernels. */
#include "context.h"
#include "kernels.h"
#include "shapes.h"
#include "streams.h"

/* One block is all that any device is sure to hold at once. */
static CUlaunchAttribute *launch_attribute(dim3 blocks)
{
    CUlaunchAttribute *attribute = scratch(sizeof *attribute);
    attribute->id = value(GOOD(CU_LAUNCH_ATTRIBUTE_IGNORE, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                               CU_LAUNCH_ATTRIBUTE_PRIORITY, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                               CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN),
                          BAD(1000, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY,
                              CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT));
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        attribute->value.cooperative = said(blocks.x * blocks.y * blocks.z == 1);
    return or_null(attribute);
}

static CUlaunchConfig *driver_config(void)
{
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    CUstream in = launch_stream();
    return GIVEN(CUlaunchConfig, g.x, g.y, g.z, b.x, b.y, b.z, shared, in, launch_attribute(g), 1);
}

static cudaLaunchConfig_t *runtime_config(void)
{
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    CUstream in = launch_stream();
    return GIVEN(cudaLaunchConfig_t, g, b, shared, in, (void *)launch_attribute(g), 1);
}

#define BLOCK block_size(0), block_size(1), block_size(2), shared_size()
#define COOPERATIVE_BLOCKS value(GOOD(1), BAD(0, 60000))

static int set_attribute;

static int attribute_to_set(void)
{
    return set_attribute = value(GOOD(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
                                 BAD(CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_MAX));
}

/* They outlast a reset. */
static void restore_attributes(void)
{
    const void *kernels[] = {bare, with_arguments, narrow};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        MUST(cudaFuncSetAttribute(kernels[i], cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  48 * KIB));
        MUST(cudaFuncSetAttribute(kernels[i], cudaFuncAttributePreferredSharedMemoryCarveout, -1));
    }
}

static void note_kernel_attribute(void *unused)
{
    (void)unused;
    at_sequence_end(restore_attributes);
}

static int attribute_for_all_contexts(void)
{
    on_success(note_kernel_attribute, NULL);
    return attribute_to_set();
}

static int attribute_value(void)
{
    return set_attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
               ? value(GOOD(0, 1000, 48 * KIB, 64 * KIB), BAD(-2, MIB))
               : value(GOOD(-1, 0, 50, 100), BAD(-2, 101));
}

static void show_attributes(void *data)
{
    const struct cudaFuncAttributes *a = data;
    say("%d %d %d %zu", a->maxThreadsPerBlock, a->maxDynamicSharedSizeBytes,
        a->preferredShmemCarveout, a->sharedSizeBytes);
    say("~%d,%d,%d,%zu,%zu", a->numRegs, a->ptxVersion, a->binaryVersion, a->constSizeBytes,
        a->localSizeBytes);
}

#define ATTRIBUTE between(0, CU_FUNC_ATTRIBUTE_MAX - 1, BAD(-1, 100))
#define PARAMETER between(0, 3, BAD(WRAPPING_SIZE))
#define THREADS value(GOOD(1, 32, 256, 1024), BAD(0, -1, 2048))

CALL(OFTEN, cuLaunchKernel, function(), grid_size(0), grid_size(1), grid_size(2), BLOCK,
     launch_stream(), kernel_arguments(), NULL);
CALL(USUAL, cuLaunchCooperativeKernel, function(), COOPERATIVE_BLOCKS, 1, 1, BLOCK, launch_stream(),
     kernel_arguments());
CALL(USUAL, cuLaunchKernelEx, driver_config(), function(), kernel_arguments(), NULL);
CALL(OFTEN, cudaLaunchKernel, kernel(), grid(), block(), kernel_arguments(), shared_size(),
     launch_stream());
CALL(USUAL, cudaLaunchCooperativeKernel, kernel(), ((dim3){COOPERATIVE_BLOCKS, 1, 1}), block(),
     kernel_arguments(), shared_size(), launch_stream());
CALL(USUAL, cudaLaunchKernelExC, runtime_config(), kernel(), kernel_arguments());

CALL(RARE, cudaGetFuncBySymbol, found(FUNCTION, 0), kernel());
CALL(USUAL, cuFuncGetAttribute, OUT_BY_MODEL(int), ATTRIBUTE, handle(FUNCTION));
CALL(RARE, cuKernelGetAttribute, OUT_BY_MODEL(int), ATTRIBUTE, handle(KERNEL_HANDLE), device());
CALL(RARE, cudaFuncGetAttributes, output_for(show_attributes, sizeof(struct cudaFuncAttributes)),
     kernel());
CALL(RARE, cuFuncSetAttribute, handle(FUNCTION), attribute_to_set(), attribute_value());
CALL(RARE, cuKernelSetAttribute, attribute_for_all_contexts(), attribute_value(),
     handle(KERNEL_HANDLE), device());
CALL(RARE, cudaKernelSetAttributeForDevice, handle(KERNEL_HANDLE), attribute_for_all_contexts(),
     attribute_value(), device());
CALL(RARE, cudaFuncSetAttribute, kernel(), attribute_for_all_contexts(), attribute_value());
CALL(RARE, cuFuncSetCacheConfig, handle(FUNCTION), cache_preference());
CALL(RARE, cuKernelSetCacheConfig, handle(KERNEL_HANDLE), cache_preference(), device());
CALL(RARE, cudaFuncSetCacheConfig, kernel(), cache_preference());
CALL(RARE, cuFuncGetParamInfo, handle(FUNCTION), PARAMETER, OUT(size_t), OUT(size_t));
CALL(RARE, cuKernelGetParamInfo, handle(KERNEL_HANDLE), PARAMETER, OUT(size_t), OUT(size_t));

CALL(RARE, cuOccupancyMaxActiveBlocksPerMultiprocessor, OUT_BY_MODEL(int), function(), THREADS,
     shared_size());
CALL(RARE, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, OUT_BY_MODEL(int), function(),
     THREADS, shared_size(), flags(1));
CALL(RARE, cudaOccupancyMaxActiveBlocksPerMultiprocessor, OUT_BY_MODEL(int), kernel(), THREADS,
     shared_size());
CALL(RARE, cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, OUT_BY_MODEL(int), kernel(),
     THREADS, shared_size(), flags(1));
CALL(RARE, cuOccupancyMaxPotentialBlockSize, OUT_BY_MODEL(int), OUT_BY_MODEL(int), function(), NULL,
     shared_size(), THREADS);
CALL(RARE, cuOccupancyMaxPotentialBlockSizeWithFlags, OUT_BY_MODEL(int), OUT_BY_MODEL(int),
     function(), NULL, shared_size(), THREADS, flags(1));
