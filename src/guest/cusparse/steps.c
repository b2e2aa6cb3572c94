/* Takes each step of a problem to the host, and waits only where a program would anyway. */
#include <cuda.h>

#include "api/cusparse/entry.h"
#include "base/hash.h"
#include "forwarders.h"
#include "guest/accepted.h"
#include "guest/extension.h"

enum {
    FULL_ALIGNMENT = 256
};

cusparseStatus_t bare_cusparseCreate(cusparseHandle_t *handle)
{
    return forward_sparse_handle_create(handle);
}

cusparseStatus_t bare_cusparseDestroy(cusparseHandle_t handle)
{
    return handle ? forward_cusparseDestroy(handle) : CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t sparse_side_forget(void *kept)
{
    return forward_sparse_plan_destroy(kept);
}

bool sparse_side_has_device_scalars(cusparseHandle_t handle)
{
    cusparsePointerMode_t mode;
    return !forward_cusparseGetPointerMode(handle, &mode) && mode == CUSPARSE_POINTER_MODE_DEVICE;
}

void sparse_side_explain(const char *unsupported)
{
    extension()->report_unsupported(unsupported);
}

static bool keep_alignment(uint64_t *address)
{
    uint64_t bits = *address | FULL_ALIGNMENT;
    *address = *address ? bits & -bits : 0;
    return true;
}

static bool find_on_device(uint64_t *address)
{
    return !*address || extension()->find_on_device(address) == CUDA_SUCCESS;
}

static bool change_each(struct sparse_addresses *addresses, bool (*change)(uint64_t *address))
{
    for (int place = 0; place < SPARSE_OPERANDS; place++)
        for (int array = 0; array < SPARSE_ARRAYS; array++)
            if (!change(&addresses->arrays[place][array]))
                return false;
    return change(&addresses->buffer) && change(&addresses->result);
}

static bool reads_device(const struct sparse_call *call, enum sparse_step step)
{
    if (step == STEP_RUN)
        return sparse_routine_has(call->problem.routine, RUN_WAITS);
    bool counts_on_device = call->problem.routine == SPARSE_ADD && call->addresses.result;
    return step != STEP_MEASURE_PRODUCT && !counts_on_device;
}

/*
 * Where the host's library would wait for the stream, this thread does so first, so that the
 * program's other threads are still served. A solve with blocks only uploads from host memory.
 */
static cusparseStatus_t make_way(const struct sparse_call *call, enum sparse_step step)
{
    bool waits = reads_device(call, step);
    if (!waits && !sparse_is_block_solve(call->problem.routine))
        return CUSPARSE_STATUS_SUCCESS;
    cudaStream_t stream;
    cusparseStatus_t status = forward_cusparseGetStream(call->handle, &stream);
    if (status)
        return status;
    CUstreamCaptureStatus capture;
    if (cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS && capture) {
        sparse_side_explain("Capturing cuSPARSE's analyses, sorts, csr2csc, SpGEMM or BSR solves");
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    }
    /* The step itself reports a fault. */
    if (waits)
        cuStreamSynchronize(stream);
    return CUSPARSE_STATUS_SUCCESS;
}

/* A plan serves one routine, in the context of the handle that first analyses with it. */
static cusparseStatus_t find_plan(const struct sparse_call *call, sparse_plan_t *plan)
{
    *plan = call->state ? call->state->kept : NULL;
    if (*plan || !call->state)
        return CUSPARSE_STATUS_SUCCESS;
    cusparseStatus_t status = forward_sparse_plan_create(plan, call->handle, call->problem.routine);
    call->state->kept = status ? NULL : *plan;
    return status;
}

/* Of all that the host's status rests on. */
static uint64_t hash_of(const struct sparse_call *call, enum sparse_step step,
                        const struct device_info *device)
{
    struct {
        struct sparse_problem problem;
        struct sparse_addresses alignments;
        uint32_t step, device;
    } key = {call->problem, call->addresses, step, device->host_ordinal};
    change_each(&key.alignments, keep_alignment);
    return hash_bytes(&key, sizeof key);
}

cusparseStatus_t sparse_side_step(const struct sparse_call *call, enum sparse_step step,
                                  struct sparse_outcome *outcome)
{
    struct sparse_addresses addresses = call->addresses;
    if (step == STEP_MEASURE) {
        change_each(&addresses, keep_alignment);
        return forward_sparse_measure(call->handle, &call->problem, &addresses, &outcome->size);
    }
    const struct device_info *device = extension()->device_of(call->handle);
    if (!device || !change_each(&addresses, find_on_device))
        return CUSPARSE_STATUS_INVALID_VALUE;
    sparse_plan_t plan;
    cusparseStatus_t status = make_way(call, step);
    if (status || (status = find_plan(call, &plan)))
        return status;

    uint64_t hash = hash_of(call, step, device);
    bool may_repeat = step == STEP_RUN || (step == STEP_ANALYSE && !plan);
    bool was_accepted = may_repeat && accepted_before(hash);
    status = forward_sparse_advance(call->handle, plan, &call->problem, &addresses, step,
                                    call->problem.compute_type, call->alpha, call->beta, outcome,
                                    was_accepted);
    if (!status && may_repeat && !was_accepted)
        accepted_note(hash);
    return status;
}
