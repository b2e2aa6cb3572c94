/*
 * Checks each step that a guest asks for, and confines its addresses. A buffer's span is a size
 * that the library has given for the same problem, whatever the guest was told.
 */
#include "host/worker/accounting/gate.h"
#include "host/worker/cusparse/copy_guard.h"
#include "host/worker/cusparse/plan.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"

/* For a scalar that is not given. It is neither 0 nor 1 in any type, as those may need less room.
 */
static const _Alignas(cuDoubleComplex) uint64_t any[2] = {0x4040404040404040, 0x4040404040404040};

static cusparseStatus_t take(struct sparse_work *work, enum sparse_step step)
{
    cusparseStatus_t status = sparse_is_older(work->problem->routine)
                                  ? sparse_older_step(work, step)
                                  : sparse_generic_step(work, step);
    const char *refusal = copy_guard_take_refusal();
    if (!refusal)
        return status;
    call_fail(library_job_call(), CUDA_ERROR_NOT_SUPPORTED, "the host's cuSPARSE %s.", refusal);
    return CUSPARSE_STATUS_NOT_SUPPORTED;
}

cusparseStatus_t sparse_measure(cusparseHandle_t handle, const struct sparse_problem *problem,
                                const struct sparse_addresses *addresses, size_t *size)
{
    cusparseStatus_t status = sparse_check(problem, STEP_MEASURE);
    if (status)
        return status;
    struct sparse_work work = {handle, problem, .alpha = any, .beta = any};
    for (int place = 0; place < SPARSE_OPERANDS; place++)
        for (int array = 0; array < SPARSE_ARRAYS; array++) {
            uint64_t like = addresses->arrays[place][array];
            work.arrays[place][array] = like ? (void *)(NOWHERE + like % KIB) : NULL;
        }
    struct sparse_plan passing;
    status = sparse_plan_open(&passing, problem->routine);
    work.state = passing.state;
    work.handle = passing.own.handle ? passing.own.handle : handle;
    if (!status)
        status = sparse_describe(&work);
    if (!status)
        status = take(&work, STEP_MEASURE);
    sparse_plan_close(&passing);
    sparse_descriptors_destroy(problem, &work.descriptors);
    *size = status ? 0 : work.size;
    return status;
}

/* NULL stays, for the library to refuse or ignore, unless its span would reach the worker. */
static void *confine(struct given *given, uint64_t address, struct span bytes)
{
    if (address || bytes.end > (int64_t)GIB)
        operand_confine(&address, bytes);
    given->addresses[given->count] = address;
    given->spans[given->count++] = bytes;
    return (void *)address;
}

/* Pinned memory that the guest has freed may now be the worker's. */
static bool is_still_confined(const struct given *given)
{
    for (unsigned i = 0; i < given->count; i++) {
        uint64_t address = given->addresses[i];
        if (address)
            operand_confine(&address, given->spans[i]);
        if (address != given->addresses[i])
            return false;
    }
    return true;
}

/* Measuring would start a solve afresh. */
static cusparseStatus_t find_size(struct sparse_work *work, const struct sparse_plan *plan,
                                  enum sparse_step step)
{
    if (step == STEP_MEASURE_PRODUCT || step == STEP_COMPUTE_PRODUCT)
        return take(work, STEP_MEASURE_PRODUCT);
    if (plan && step != STEP_ANALYSE) {
        work->size = step == STEP_RUN && sparse_is_older(plan->routine) ? plan->size : 0;
        return CUSPARSE_STATUS_SUCCESS;
    }
    return sparse_routine_has(work->problem->routine, HAS_NO_BUFFER) ? CUSPARSE_STATUS_SUCCESS
                                                                     : take(work, STEP_MEASURE);
}

/* A sparse product makes do with the size that the program has, which may be more or less. */
static cusparseStatus_t give_buffer(struct sparse_work *work, struct given *given, uint64_t address,
                                    uint64_t stated)
{
    struct span bytes = span_in_bytes(span_with_size(span_of(max_u64(work->size, stated)), 1));
    if (bytes.end == SPAN_LIMIT || (work->size && !address))
        return CUSPARSE_STATUS_INVALID_VALUE;
    work->buffer = confine(given, address, bytes);
    if (work->problem->routine == SPARSE_MULTIPLY_SPARSE)
        work->size = stated;
    return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t take_for_count(struct sparse_work *work, enum sparse_step step,
                                       uint64_t on_device)
{
    cusparsePointerMode_t mode;
    cusparseStatus_t status = HOST(GetPointerMode, work->handle, &mode);
    if (status)
        return status;
    int on_host = 0;
    operand_confine(&on_device, span_of(sizeof on_host));
    work->result = mode == CUSPARSE_POINTER_MODE_HOST ? &on_host : (int *)on_device;
    status = take(work, step);
    work->result = NULL;
    work->count = !status || status == CUSPARSE_STATUS_ZERO_PIVOT ? on_host : 0;
    return status;
}

struct request {
    const struct sparse_addresses *addresses;
    enum sparse_step step;
    uint64_t stated_size;
    struct given given;
};

static cusparseStatus_t carry_out(struct sparse_work *work, const struct sparse_plan *plan,
                                  struct request *request)
{
    enum sparse_step step = request->step;
    cusparseStatus_t status = find_size(work, plan, step);
    if (status || step == STEP_MEASURE_PRODUCT)
        return status;
    status = give_buffer(work, &request->given, request->addresses->buffer, request->stated_size);
    if (status)
        return status;
    bool counts =
        step == STEP_FIND_PIVOT || (step == STEP_ANALYSE && work->problem->routine == SPARSE_ADD);
    return counts ? take_for_count(work, step, request->addresses->result) : take(work, step);
}

static cusparseStatus_t begin(struct sparse_work *work, struct sparse_plan *plan,
                              struct request *request)
{
    cusparseStatus_t status = sparse_describe(work);
    if (!status && plan)
        status = sparse_plan_charge(plan, work->problem);
    if (!status)
        status = carry_out(work, plan, request);
    if (!plan) {
        sparse_descriptors_destroy(work->problem, &work->descriptors);
        return status;
    }
    sparse_descriptors_destroy(&plan->progress.problem, &plan->descriptors);
    sparse_note_progress(&plan->progress, work->problem, STEP_ANALYSE, status, 0);
    plan->descriptors = work->descriptors;
    plan->size = work->size;
    plan->analysed = request->given;
    plan->computed.count = 0;
    return status;
}

static cusparseStatus_t resume(struct sparse_work *work, struct sparse_plan *plan,
                               struct request *request)
{
    cusparseStatus_t status = sparse_check_progress(&plan->progress, work->problem, request->step);
    if (status)
        return status;
    if (!is_still_confined(&plan->analysed) || !is_still_confined(&plan->computed))
        return CUSPARSE_STATUS_INVALID_VALUE;
    work->descriptors = plan->descriptors;
    status = sparse_repoint(work);
    if (!status)
        status = carry_out(work, plan, request);
    sparse_note_progress(&plan->progress, work->problem, request->step, status, work->count);
    if (request->step == STEP_COMPUTE_PRODUCT)
        plan->computed = request->given;
    return status;
}

static cusparseStatus_t advance(struct sparse_work *work, struct sparse_plan *plan,
                                struct request *request)
{
    return plan && request->step != STEP_ANALYSE ? resume(work, plan, request)
                                                 : begin(work, plan, request);
}

static cusparseStatus_t advance_on_own_handle(struct sparse_work *work, struct sparse_plan *plan,
                                              struct request *request)
{
    cusparseStatus_t status = own_handle_begin_step(&plan->own, work->handle);
    if (status)
        return status;
    work->handle = plan->own.handle;
    status = advance(work, plan, request);
    own_handle_end_step(&plan->own);
    return status;
}

cusparseStatus_t sparse_advance(cusparseHandle_t handle, sparse_plan_t plan,
                                const struct sparse_problem *problem,
                                const struct sparse_addresses *addresses, int step, int scalar_type,
                                const void *alpha, const void *beta, struct sparse_outcome *outcome,
                                int was_accepted)
{
    (void)was_accepted;
    cusparseStatus_t status = sparse_check(problem, step);
    if (status)
        return status;
    if (!sparse_routine_has(problem->routine, HAS_PLAN))
        plan = NULL;
    else if (!plan || plan->routine != problem->routine)
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (step == STEP_MEASURE || scalar_type != problem->compute_type)
        return CUSPARSE_STATUS_INVALID_VALUE;

    /* These may wait for the stream, where the watchdog must still see the earlier kernels. */
    if (step != STEP_RUN || sparse_routine_has(problem->routine, RUN_WAITS) ||
        sparse_is_block_solve(problem->routine))
        gate_isolate_launch(library_call_stream());

    struct request request = {addresses, step, .stated_size = outcome ? outcome->size : 0};
    struct sparse_work work = {handle, problem, .state = plan ? plan->state : NULL,
                               .alpha = alpha ? alpha : any, .beta = beta ? beta : any};
    for (int place = 0; place < SPARSE_OPERANDS; place++)
        for (int array = 0; array < SPARSE_ARRAYS; array++)
            work.arrays[place][array] = confine(&request.given, addresses->arrays[place][array],
                                                sparse_bytes(&problem->operands[place], array));
    status = plan && plan->own.handle ? advance_on_own_handle(&work, plan, &request)
                                      : advance(&work, plan, &request);
    if (outcome)
        *outcome = (struct sparse_outcome){work.size, work.count};
    return status;
}
