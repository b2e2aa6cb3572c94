#include "blas_arguments.h"

#include "buffers.h"

enum {
    LARGEST_DIMENSION = 64,
    LARGEST_LEADING = 72,
    LARGEST_BATCH = 3,
    STRIDE = LARGEST_DIMENSION * LARGEST_LEADING,
    PLACE_SIZE = LARGEST_BATCH * STRIDE * sizeof(cuDoubleComplex) + 256,
    PLACES = 3,
};

struct memory {
    char workspace[MIB];
    char places[PLACES][PLACE_SIZE];
    cuDoubleComplex scalar, result;
    double rotation[6];
    int integers[LARGEST_BATCH * LARGEST_DIMENSION];
    void *pointers[PLACES][LARGEST_BATCH];
};

/* What a handle's detail points to. */
struct state {
    struct memory *memory; /* on the device; it lasts until the sequence's reset */
    CUstream stream;
    char stream_name[sizeof((struct object *)0)->name]; /* empty for a default one */
    bool scalars_on_device;
};

static struct state current; /* of the step's handle, and what the step makes of it */

static struct state *state_of(const struct object *handle)
{
    return (struct state *)handle->detail;
}

static int destroy(const struct object *handle)
{
    return cublasDestroy(handle->value);
}

KIND(BLAS, "blas", destroy);

static bool is_in_this_context(const struct object *object)
{
    CUcontext context;
    return context_is_usable() && !cuCtxGetCurrent(&context) && object->context == context;
}

/* cuBLAS leaves it undefined what a handle does in another context, or in a stream that is gone. */
static bool can_work(const struct object *handle)
{
    const struct state *state = state_of(handle);
    const struct object *stream = object_find(state->stream, STREAM);
    return is_in_this_context(handle) &&
           (!*state->stream_name || (stream && !strcmp(stream->name, state->stream_name)));
}

static cublasHandle_t draw_handle(bool (*accepts)(const struct object *))
{
    current = (struct state){0};
    if (wrong(1)) {
        say("NULL");
        return NULL;
    }
    const struct object *handle = pick(BLAS, accepts);
    if (handle->kind)
        current = *state_of(handle);
    return handle->value;
}

cublasHandle_t blas(void)
{
    cublasHandle_t handle = draw_handle(can_work);
    if (!handle)
        return NULL;
    uses_stream(current.stream);
    /* That would be a second thing wrong, and cuBLAS's status for it depends on the kernel. */
    CUstreamCaptureStatus capture;
    if (cuStreamIsCapturing(current.stream, &capture) ||
        capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        drop_step();
    return handle;
}

cublasHandle_t idle_blas(void)
{
    return draw_handle(is_in_this_context);
}

static void equip(void *room)
{
    static struct state states[256];
    static size_t taken;
    struct state *state = &states[taken++ % COUNT_OF(states)];
    *state = (struct state){0};
    object_find(*(void **)room, BLAS)->detail = (intptr_t)state;
    MUST(cuMemAlloc((CUdeviceptr *)&state->memory, sizeof *state->memory));

    void *pointers[PLACES][LARGEST_BATCH];
    for (size_t i = 0; i < PLACES * LARGEST_BATCH; i++)
        pointers[i % PLACES][i / PLACES] =
            state->memory->places[i % PLACES] + i / PLACES * STRIDE * sizeof(cuDoubleComplex);
    buffer_transfer(state->memory->pointers, pointers, sizeof pointers);
}

cublasHandle_t *new_blas(void)
{
    if (!context_is_usable())
        drop_step();
    cublasHandle_t *room = made(BLAS);
    if (room)
        on_success(equip, room);
    return room;
}

static void keep_state(void *unused)
{
    (void)unused;
    *state_of(picked(BLAS)) = current;
}

cudaStream_t blas_stream(void)
{
    current.stream = stream();
    const struct object *object = picked(STREAM);
    if (object->kind && !is_in_this_context(object))
        drop_step();
    memcpy(current.stream_name, object->name, sizeof object->name);
    on_success(keep_state, NULL);
    return current.stream;
}

cublasPointerMode_t pointer_mode(void)
{
    cublasPointerMode_t mode = between(0, CUBLAS_POINTER_MODE_DEVICE, BAD(-1, 2));
    current.scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    on_success(keep_state, NULL);
    return mode;
}

/* The handle may be NULL, and then it has no memory. */
static char *in_memory(size_t offset)
{
    return (char *)((uintptr_t)current.memory + offset);
}

void *workspace(void)
{
    return in_memory(offsetof(struct memory, workspace) + value(GOOD(0, 256, 4), NEVER_BAD));
}

size_t workspace_size(void)
{
    return value(GOOD(16 * KIB, 100 * KIB, MIB - 256), NEVER_BAD);
}

const void *scalar(enum checks checks)
{
    bool crashes_here = (checks & CRASHES_ON_HOST) && !current.scalars_on_device;
    if (((checks & IF_NULL) || crashes_here) && wrong(1)) {
        say("NULL");
        if (crashes_here)
            undefined();
        return NULL;
    }
    if (current.scalars_on_device) {
        say("device");
        return in_memory(offsetof(struct memory, scalar));
    }
    /* The second is an ordinary number in every type. */
    int byte = !(checks & UNLESS_ZERO) && one_in(4) ? 0 : 0x3c;
    say(byte ? "some" : "zero");
    return memset(scratch(sizeof(cuDoubleComplex)), byte, sizeof(cuDoubleComplex));
}

void *result(bool is_dot)
{
    if (current.scalars_on_device) {
        say("device");
        return in_memory(offsetof(struct memory, result));
    }
    if (is_dot)
        topic("dots-for-the-host");
    void *room = output(HIDDEN, sizeof(cuDoubleComplex));
    if (!room)
        undefined();
    return room;
}

void *rotation(void)
{
    if (current.scalars_on_device) {
        say("device");
        return in_memory(offsetof(struct memory, rotation));
    }
    if (wrong(1)) {
        say("NULL");
        undefined();
        return NULL;
    }
    say("zero");
    return scratch(sizeof current.memory->rotation);
}

const void *group_scalars(void)
{
    /* The grid follows the preference for a cache, which is a hint that vgpu keeps to itself. */
    CUfunc_cache preference;
    if (cuCtxGetCacheConfig(&preference) || preference)
        drop_step();
    avoid_other_captures();
    if (current.scalars_on_device) {
        say("device");
        return in_memory(offsetof(struct memory, scalar));
    }
    say("some");
    return or_null(memset(scratch(sizeof(double[2])), 0x3c, sizeof(double[2])));
}

int *integers(bool may_be_null)
{
    bool is_null = !current.memory || (may_be_null && one_in(3));
    say(is_null ? "NULL" : "device");
    return is_null ? NULL : (int *)in_memory(offsetof(struct memory, integers));
}

int *bad_argument(void)
{
    int *room = OUT(int);
    if (!room)
        undefined();
    return room;
}

void avoid_captures(void)
{
    if (any_capture())
        drop_step();
}

void avoid_other_captures(void)
{
    if (any_capture() && !is_capturing(used_stream()))
        drop_step();
}

void *operand(unsigned place, enum checks checks)
{
    unsigned way = wrong(__builtin_popcount(checks));
    if (way == 1 && (checks & IF_NULL)) {
        say("NULL");
        return NULL;
    }
    say("%c%s", "ABC"[place], way ? "+1" : "");
    return in_memory(offsetof(struct memory, places) + place * PLACE_SIZE + !!way);
}

void *operands(unsigned place)
{
    say("%c[]", "ABC"[place]);
    return in_memory(offsetof(struct memory, pointers) + place * sizeof(void *[LARGEST_BATCH]));
}

int dimension(void)
{
    return value(GOOD(2, 3, 4, 16, 17, LARGEST_DIMENSION), BAD(0, -1));
}

int leading(void)
{
    return value(GOOD(LARGEST_DIMENSION, 67, LARGEST_LEADING), BAD(1, 0, -1));
}

int increment(struct choices bad)
{
    return value(GOOD(1, 1, 3, -2), bad);
}

long long stride(void)
{
    return said(STRIDE);
}

int batch_count(struct choices bad)
{
    return between(1, LARGEST_BATCH, bad);
}

void absorb_driver_error(void)
{
    static char bytes[2];
    CUstream stream;
    if (cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING))
        return;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    (void)cublasSetMatrixAsync(1, 1, 1, bytes, 1, bytes + 1, 1, stream);
    MUST(cuStreamSynchronize(stream));
    MUST(cuStreamDestroy(stream));
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
}
