/* cuBLAS. Each call brings the handle's whole state, and only what changed is set. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/blas_routines.h"
#include "host/worker/copy.h"
#include "host/worker/gate.h"
#include "host/worker/job.h"
#include "host/worker/overhead.h"
#include "host/worker/stream.h"

struct blas {
    struct object object;
    cublasHandle_t library;
    CUstream stream;
    cublasMath_t math_mode;
    bool scalars_on_device;
};

struct creation {
    struct job job;
    uint32_t id;
    cublasHandle_t library;
    struct blas_create_reply reply;
};

static CUresult translate(struct call *call, const char *function, cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return CUDA_SUCCESS;
    CUresult result = status == CUBLAS_STATUS_NOT_SUPPORTED   ? CUDA_ERROR_NOT_SUPPORTED
                      : status == CUBLAS_STATUS_INVALID_VALUE ? CUDA_ERROR_INVALID_VALUE
                      : status == CUBLAS_STATUS_ALLOC_FAILED  ? CUDA_ERROR_OUT_OF_MEMORY
                                                              : CUDA_ERROR_UNKNOWN;
    /* cuBLAS hides a faulted context behind an error of its own. */
    CUresult health = backend.cuStreamQuery(call->context->collector);
    return call_fail(call, status_is_fatal(health) ? health : result,
                     "%s failed on the host with cuBLAS status %d", function, status);
}

static CUresult run_creation(struct job *job)
{
    struct creation *creation = (struct creation *)job;
    if (!backend_load_blas(&job->call.explanation))
        return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    static const libraryPropertyType parts[] = {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        int part = 0;
        backend.cublasGetProperty(parts[i], &part);
        creation->reply.version = creation->reply.version * 100 + part;
    }
    return translate(&job->call, "cublasCreate", backend.cublasCreate_v2(&creation->library));
}

static void destroy_blas(struct object *object)
{
    backend.cublasDestroy_v2(((struct blas *)object)->library);
    overhead_withdraw(object->context->device, 0);
    free(object);
}

static CUresult finish_creation(struct job *job, CUresult status)
{
    struct creation *creation = (struct creation *)job;
    if (status != CUDA_SUCCESS)
        return status;
    /* Other commands have run meanwhile, and may have taken the id. */
    bool fits = handle_prepare(creation->id) &&
                overhead_admit(&job->call, job->call.context->device, 0) == CUDA_SUCCESS;
    struct blas *blas = fits ? calloc(1, sizeof *blas) : NULL;
    if (!blas) {
        backend.cublasDestroy_v2(creation->library);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    blas->library = creation->library;
    handle_bind(&blas->object,
                (struct object){HANDLE_BLAS, creation->id, job->call.context, destroy_blas});
    write_reply_header(&job->call.reply, job->call.tag, CUDA_SUCCESS);
    encode_blas_create_reply(&job->call.reply, &creation->reply);
    return CUDA_SUCCESS;
}

CUresult handle_blas_create(struct call *call, const struct blas_create_request *request,
                            struct blas_create_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_creation, .finish = finish_creation};
    struct creation *creation = calloc(1, sizeof *creation);
    if (!creation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    creation->id = request->blas;
    return job_start(&creation->job, &kind, call);
}

CUresult handle_blas_destroy(struct call *call, const struct blas_destroy_request *request)
{
    (void)call;
    handle_destroy(request->blas);
    return CUDA_SUCCESS;
}

static CUresult configure(struct call *call, struct blas *blas, uint32_t stream_id,
                          cublasMath_t math_mode, bool scalars_on_device)
{
    if (blas->object.context != call->context)
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream;
    CUresult ready = gate_enter(stream_id, &stream);
    if (ready != CUDA_SUCCESS)
        return ready;
    if (stream == blas->stream && math_mode == blas->math_mode &&
        scalars_on_device == blas->scalars_on_device)
        return CUDA_SUCCESS;

    blas->stream = NULL;
    cublasStatus_t status = backend.cublasSetStream_v2(blas->library, stream);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = backend.cublasSetMathMode(blas->library, math_mode);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = backend.cublasSetPointerMode_v2(blas->library, scalars_on_device
                                                                    ? CUBLAS_POINTER_MODE_DEVICE
                                                                    : CUBLAS_POINTER_MODE_HOST);
    if (status == CUBLAS_STATUS_SUCCESS)
        *blas = (struct blas){blas->object, blas->library, stream, math_mode, scalars_on_device};
    return translate(call, "setting up a handle", status);
}

static const void *scalar(const struct blas *blas, const uint64_t value[2])
{
    return blas->scalars_on_device ? (const void *)value[0] : value;
}

static cublasStatus_t gemm(const struct blas *blas, const struct blas_gemm_request *r)
{
    const void *alpha = scalar(blas, r->alpha), *beta = scalar(blas, r->beta);
    void *a = (void *)r->matrices[0], *b = (void *)r->matrices[1], *c = (void *)r->matrices[2];
    const int32_t *op = r->operations, *type = r->types, *ld = r->leading;
    const uint64_t *stride = r->strides;
    switch (r->batching) {
    case GEMM_SINGLE:
        return backend.cublasGemmEx(blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a,
                                    type[0], ld[0], b, type[1], ld[1], beta, c, type[2], ld[2],
                                    r->compute_type, r->algorithm);
    case GEMM_STRIDED:
        return backend.cublasGemmStridedBatchedEx(
            blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a, type[0], ld[0], stride[0], b,
            type[1], ld[1], stride[1], beta, c, type[2], ld[2], stride[2], r->batch_count,
            r->compute_type, r->algorithm);
    case GEMM_POINTER_ARRAYS:
        return backend.cublasGemmBatchedEx(blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a,
                                           type[0], ld[0], b, type[1], ld[1], beta, c, type[2],
                                           ld[2], r->batch_count, r->compute_type, r->algorithm);
    default:
        return CUBLAS_STATUS_INVALID_VALUE;
    }
}

/* cuBLAS may copy to or from these, and a copy can reach the worker's own memory. */
static CUresult check_scalars(struct call *call, const char *name, size_t size, uint64_t alpha,
                              uint64_t beta, uint64_t result)
{
    const uint64_t addresses[] = {alpha, beta, result};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct rows rows = rows_packed(addresses[i], size, 1);
        if (addresses[i] && !rows_are_guests(&rows))
            return call_fail(call, CUDA_ERROR_INVALID_VALUE,
                             "%s was given a scalar or result at %p, which is not on the device. "
                             "Check the handle's pointer mode.",
                             name, (void *)addresses[i]);
    }
    return CUDA_SUCCESS;
}

CUresult handle_blas_gemm(struct call *call, const struct blas_gemm_request *r)
{
    struct blas *blas = handle_get(r->blas);
    CUresult status = configure(call, blas, r->stream, r->math_mode, r->scalars_on_device);
    if (status == CUDA_SUCCESS && r->scalars_on_device)
        status = check_scalars(call, "a GEMM", 1, r->alpha[0], r->beta[0], 0);
    return status == CUDA_SUCCESS ? translate(call, "a GEMM", gemm(blas, r)) : status;
}

CUresult handle_blas_routine(struct call *call, const struct blas_routine_request *r)
{
    const struct blas_routine *routine = blas_routine_find(r->routine);
    if (!routine)
        return call_fail(call, CUDA_ERROR_NOT_SUPPORTED,
                         "the host has no cuBLAS routine %u. Upgrade vgpu there.", r->routine);
    /* In host mode, cuBLAS would store the result wherever the guest said. */
    if (routine->has_result && !(r->scalars_on_device && r->result))
        return CUDA_ERROR_INVALID_VALUE;
    struct blas *blas = handle_get(r->blas);
    CUresult status = configure(call, blas, r->stream, r->math_mode, r->scalars_on_device);
    if (status == CUDA_SUCCESS && r->scalars_on_device)
        status = check_scalars(call, routine->name, routine->scalar_size, r->alpha[0], r->beta[0],
                               r->result);
    if (status != CUDA_SUCCESS)
        return status;
    return translate(
        call, routine->name,
        routine->call(blas->library, r, scalar(blas, r->alpha), scalar(blas, r->beta)));
}
