#include "guest/cuda/blas.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/copies/bulk_copy.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/registered/registered.h"

/* Results for the host pass through device slots, taken in turn as threads may share a handle. */
enum {
    RESULT_SLOTS = 256,
    RESULT_SLOT_SIZE = 16
};

struct blas {
    struct object object;
    struct blas_state state;
    uint64_t results; /* allocated on first need */
    unsigned results_taken;
};

static CUresult create(void **handle)
{
    struct context *context;
    CUresult status = context_current(&context);
    /* cuBLAS allocates memory for each handle. */
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    struct blas *blas = object_create(HANDLE_BLAS, sizeof *blas, NULL);
    if (!blas)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct ticket ticket;
    struct blas_create_reply reply = {0};
    start_blas_create(&ticket, &(struct blas_create_request){context->object.id, blas->object.id},
                      &reply);
    status = context_await_creation(context, &blas->object, &ticket);
    blas->state.version = reply.version;
    blas->state.multiprocessors =
        context->device->attributes[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT];
    *handle = object_keep_if(&blas->object, status);
    return status;
}

CUresult blas_create(void **handle)
{
    CUresult status = enter_api();
    return status == CUDA_SUCCESS ? leave(create(handle)) : status;
}

/* As in cuBLAS, a handle can be destroyed after a fault. */
CUresult blas_destroy(void *handle)
{
    CUresult status = enter_query();
    if (status != CUDA_SUCCESS)
        return status;
    struct blas *blas = object_find(handle, HANDLE_BLAS);
    if (!blas)
        return leave(CUDA_ERROR_INVALID_HANDLE);
    /* cuBLAS waits for the device, which spoils a capture, and goes on regardless. */
    capture_check_context_wait(blas->object.context);
    if (blas->results)
        remote_memory_free(
            &(struct memory_free_request){blas->object.context->object.id, blas->results});
    status = remote_blas_destroy(&(struct blas_destroy_request){blas->object.id});
    object_destroy(&blas->object);
    return leave(calls_fault() == CUDA_SUCCESS ? status : CUDA_SUCCESS);
}

struct blas_state *blas_state(void *handle)
{
    if (enter_query() != CUDA_SUCCESS)
        return NULL;
    struct blas *blas = object_find(handle, HANDLE_BLAS);
    leave(CUDA_SUCCESS);
    return blas ? &blas->state : NULL;
}

static CUresult submit(const struct blas *blas, uint32_t *stream_id, uint32_t *blas_id)
{
    struct stream *stream;
    CUresult status = blas ? order_submit(blas->state.stream, WORK_OBSERVABLE, &stream)
                           : CUDA_ERROR_INVALID_HANDLE;
    if (status != CUDA_SUCCESS)
        return status;
    if (stream->object.context != blas->object.context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *stream_id = stream->object.id;
    *blas_id = blas->object.id;
    return CUDA_SUCCESS;
}

/* Unlike a kernel's arguments, these are known to be pointers. */
static CUresult find_on_device(struct blas_settings *settings, uint64_t operands[3],
                               uint64_t *alpha, uint64_t *beta, uint64_t *result)
{
    uint64_t *addresses[] = {&operands[0], &operands[1], &operands[2], &settings->workspace,
                             result,       alpha,        beta};
    size_t count = COUNT_OF(addresses) - (settings->scalars_on_device ? 0 : 2);
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        if (addresses[i] && *addresses[i])
            status = pinned_find_on_device(addresses[i]);
    return status;
}

/* The lock is held from the call to its verdict, so no other thread's call comes between. */
static CUresult hear_verdict(uint32_t id, const struct blas_settings *settings, int *verdict)
{
    if (!settings->wants_verdict)
        return CUDA_SUCCESS;
    struct blas_verdict_reply reply = {0};
    CUresult status = remote_blas_verdict(&(struct blas_verdict_request){id}, &reply);
    *verdict = reply.status;
    return status;
}

CUresult blas_gemm(void *handle, struct blas_gemm_request *r, int *verdict)
{
    CUresult status = enter_api();
    if (status != CUDA_SUCCESS)
        return status;
    status = find_on_device(&r->settings, r->matrices, r->alpha, r->beta, NULL);
    if (status == CUDA_SUCCESS)
        status = submit(object_find(handle, HANDLE_BLAS), &r->stream, &r->blas);
    if (status == CUDA_SUCCESS)
        status = remote_blas_gemm(r);
    return leave(status == CUDA_SUCCESS ? hear_verdict(r->blas, &r->settings, verdict) : status);
}

static CUresult queue_routine(const struct blas *blas, struct blas_routine_request *r, int *verdict)
{
    CUresult status = find_on_device(&r->settings, r->operands, r->alpha, r->beta, &r->result);
    if (status == CUDA_SUCCESS)
        status = submit(blas, &r->stream, &r->blas);
    if (status == CUDA_SUCCESS)
        status = remote_blas_routine(r);
    return status == CUDA_SUCCESS ? hear_verdict(r->blas, &r->settings, verdict) : status;
}

static CUresult take_result_slot(struct blas *blas, uint64_t *slot)
{
    if (!blas->results) {
        struct memory_allocate_request request = {blas->object.context->object.id,
                                                  RESULT_SLOTS * RESULT_SLOT_SIZE};
        struct memory_allocate_reply reply = {0};
        CUresult status = remote_memory_allocate(&request, &reply);
        if (status != CUDA_SUCCESS)
            return status;
        blas->results = reply.address;
    }
    *slot = blas->results + blas->results_taken++ % RESULT_SLOTS * RESULT_SLOT_SIZE;
    return CUDA_SUCCESS;
}

/* Like any wait for a stream, it cannot be captured. */
static CUresult await_routine(struct blas *blas, struct blas_routine_request *r, size_t result_size,
                              int *verdict)
{
    struct rows host = rows_packed(r->result, result_size, 1);
    struct stream *stream;
    CUresult status = stream_find(blas->state.stream, &stream);
    if (status == CUDA_SUCCESS)
        status = capture_check_stream_wait(stream);
    if (status == CUDA_SUCCESS)
        status = take_result_slot(blas, &r->result);
    r->settings.scalars_on_device = true;
    if (status == CUDA_SUCCESS)
        status = queue_routine(blas, r, verdict);
    if (status == CUDA_SUCCESS && !*verdict)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS || *verdict)
        return status;
    struct rows device = rows_packed(r->result, result_size, 1);
    return bulk_copy(blas->state.stream, &device, &host, false);
}

CUresult blas_routine(void *handle, struct blas_routine_request *r, size_t result_size,
                      int *verdict)
{
    CUresult status = enter_api();
    if (status != CUDA_SUCCESS)
        return status;
    struct blas *blas = object_find(handle, HANDLE_BLAS);
    bool waits = blas && result_size && !r->settings.scalars_on_device;
    return leave(waits ? await_routine(blas, r, result_size, verdict)
                       : queue_routine(blas, r, verdict));
}
