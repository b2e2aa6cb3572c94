/* cuBLAS. Each call brings the handle's whole state, which is set when it changes. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/job.h"
#include "host/worker/cuda/memory/copy.h"
#include "host/worker/cuda/streams/stream.h"
#include "host/worker/libraries/blas_routines.h"

struct blas {
    struct object object;
    cublasHandle_t library;
    CUstream stream; /* NULL until the library has the settings */
    struct blas_settings settings;
    cublasStatus_t verdict;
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

/* cuBLAS may copy to or from what it is given, and a copy can reach the worker's own memory. */
static bool is_guests(uint64_t address, uint64_t size)
{
    struct rows rows = rows_packed(address, size, 1);
    return rows_are_guests(&rows);
}

/*
 * An operand that is not the guest's becomes NULL, which cuBLAS ignores, refuses or faults on. But
 * Ollama captures products of made-up addresses to size a graph that it never launches. So during a
 * capture, such an operand moves to a page that is never mapped, and keeps its alignment.
 */
static void confine_operands(const struct context *context, uint64_t operands[3])
{
    const uint64_t second_page = 4 * KIB;
    for (size_t i = 0; i < 3; i++)
        if (operands[i] && !is_guests(operands[i], 1))
            operands[i] = context->captures ? second_page + operands[i] % second_page : 0;
}

static cublasStatus_t apply(cublasHandle_t library, CUstream stream, const struct blas_settings *s)
{
    /* First, since it gives up the workspace. */
    cublasStatus_t status = backend.cublasSetStream_v2(library, stream);
    if (!status && s->has_workspace)
        status = backend.cublasSetWorkspace_v2(
            library, s->workspace_size ? (void *)s->workspace : NULL, s->workspace_size);
    if (!status)
        status = backend.cublasSetMathMode(library, s->math_mode);
    if (!status)
        status = backend.cublasSetAtomicsMode(library, s->atomics_mode);
    if (!status)
        status = backend.cublasSetSmCountTarget(library, s->sm_count_target);
    if (!status)
        status = backend.cublasSetPointerMode_v2(
            library, s->scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
    return status;
}

static CUresult configure(struct call *call, struct blas *blas, uint32_t stream_id,
                          struct blas_settings settings)
{
    if (blas->object.context != call->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (settings.wants_verdict)
        blas->verdict = CUBLAS_STATUS_SUCCESS;
    if (settings.workspace_size && !is_guests(settings.workspace, settings.workspace_size))
        return call_fail(call, CUDA_ERROR_INVALID_VALUE,
                         "the cuBLAS workspace at %p is not on the device. Give "
                         "cublasSetWorkspace device memory.",
                         (void *)settings.workspace);
    CUstream stream;
    CUresult ready = gate_enter(stream_id, &stream);
    if (ready != CUDA_SUCCESS)
        return ready;
    settings.wants_verdict = false;
    if (stream == blas->stream && !memcmp(&settings, &blas->settings, sizeof settings))
        return CUDA_SUCCESS;

    cublasStatus_t status = apply(blas->library, stream, &settings);
    blas->stream = status == CUBLAS_STATUS_SUCCESS ? stream : NULL;
    blas->settings = settings;
    return translate(call, "setting up a handle", status);
}

/* cuBLAS loads a double complex number as one aligned vector. */
struct scalar {
    _Alignas(cuDoubleComplex) uint64_t words[2];
};

static const void *scalar(const struct blas *blas, const uint64_t words[2], struct scalar *room)
{
    *room = (struct scalar){{words[0], words[1]}};
    return blas->settings.scalars_on_device ? (const void *)words[0] : room;
}

static cublasStatus_t gemm(const struct blas *blas, const struct blas_gemm_request *r)
{
    struct scalar rooms[2];
    const void *alpha = scalar(blas, r->alpha, &rooms[0]), *beta = scalar(blas, r->beta, &rooms[1]);
    void *a = (void *)r->matrices[0], *b = (void *)r->matrices[1], *c = (void *)r->matrices[2];
    const int32_t *op = r->operations, *type = r->types, *ld = r->leading;
    const uint64_t *stride = r->strides;
    switch (r->batching) {
    case GEMM_SINGLE:
        return backend.cublasGemmEx(blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a,
                                    type[0], ld[0], b, type[1], ld[1], beta, c, type[2], ld[2],
                                    r->compute_type, r->algorithm);
    case GEMM_SINGLE_BY_SGEMM_EX:
        return backend.cublasSgemmEx(blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a,
                                     type[0], ld[0], b, type[1], ld[1], beta, c, type[2], ld[2]);
    case GEMM_SINGLE_BY_CGEMM_EX:
        return backend.cublasCgemmEx(blas->library, op[0], op[1], r->m, r->n, r->k, alpha, a,
                                     type[0], ld[0], b, type[1], ld[1], beta, c, type[2], ld[2]);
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

static CUresult check_scalars(struct call *call, const char *name, size_t size, uint64_t alpha,
                              uint64_t beta, uint64_t result)
{
    const uint64_t addresses[] = {alpha, beta, result};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        if (addresses[i] && !is_guests(addresses[i], size))
            return call_fail(call, CUDA_ERROR_INVALID_VALUE,
                             "%s was given a scalar or result at %p, which is not on the device. "
                             "Check the handle's pointer mode.",
                             name, (void *)addresses[i]);
    return CUDA_SUCCESS;
}

static CUresult conclude(struct call *call, struct blas *blas, const char *function,
                         bool wants_verdict, cublasStatus_t status)
{
    if (wants_verdict)
        blas->verdict = status;
    CUresult result = translate(call, function, status);
    return wants_verdict && !status_is_fatal(result) ? CUDA_SUCCESS : result;
}

CUresult handle_blas_gemm(struct call *call, const struct blas_gemm_request *r)
{
    struct blas *blas = handle_get(r->blas);
    CUresult status = configure(call, blas, r->stream, r->settings);
    if (status == CUDA_SUCCESS && r->settings.scalars_on_device)
        status = check_scalars(call, "a GEMM", 1, r->alpha[0], r->beta[0], 0);
    if (status != CUDA_SUCCESS)
        return status;
    struct blas_gemm_request confined = *r;
    confine_operands(call->context, confined.matrices);
    return conclude(call, blas, "a GEMM", r->settings.wants_verdict, gemm(blas, &confined));
}

CUresult handle_blas_routine(struct call *call, const struct blas_routine_request *r)
{
    const struct blas_routine *routine = blas_routine_find(r->routine);
    if (!routine)
        return call_fail(call, CUDA_ERROR_NOT_SUPPORTED,
                         "the host has no cuBLAS routine %u. Upgrade vgpu there.", r->routine);
    /* In host mode, cuBLAS would store the result wherever the guest said. */
    if (routine->has_result && !(r->settings.scalars_on_device && r->result))
        return CUDA_ERROR_INVALID_VALUE;
    struct blas *blas = handle_get(r->blas);
    CUresult status = configure(call, blas, r->stream, r->settings);
    if (status == CUDA_SUCCESS && r->settings.scalars_on_device)
        status = check_scalars(call, routine->name, routine->scalar_size, r->alpha[0], r->beta[0],
                               r->result);
    if (status != CUDA_SUCCESS)
        return status;
    struct scalar rooms[2];
    struct blas_routine_request confined = *r;
    confine_operands(call->context, confined.operands);
    return conclude(call, blas, routine->name, r->settings.wants_verdict,
                    routine->call(blas->library, &confined, scalar(blas, r->alpha, &rooms[0]),
                                  scalar(blas, r->beta, &rooms[1])));
}

CUresult handle_blas_verdict(struct call *call, const struct blas_verdict_request *request,
                             struct blas_verdict_reply *reply)
{
    (void)call;
    reply->status = ((const struct blas *)handle_get(request->blas))->verdict;
    return CUDA_SUCCESS;
}
