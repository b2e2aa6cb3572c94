/*
 * Checks each step that a guest asks for, and confines its addresses. A buffer's span is a size
 * that the library has given for the same problem, whatever the guest was told.
 */
#include <stdlib.h>

#include "host/worker/accounting/gate.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/cusparse/work.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"

/*
 * A sort reads a 32-bit count from its buffer, where the guest can change it, and then copies that
 * many indices, at that many from the buffer's start.
 */
#define SORTS_REACH (32 * GIB)

/* What the library was given in one step, and may use again in a later one. */
struct given {
    uint64_t addresses[SPARSE_OPERANDS * SPARSE_ARRAYS + 1];
    struct span spans[SPARSE_OPERANDS * SPARSE_ARRAYS + 1];
    unsigned count;
};

/* Only the dispatcher uses one, between its making and its end. */
struct sparse_plan {
    int32_t routine;
    void *state;
    struct sparse_progress progress;
    /* The state may refer to those of its analysis, so the later steps use the same. */
    struct sparse_descriptors descriptors;
    size_t size; /* of the analysis's buffer */
    struct given analysed, computed;
};

/* For a scalar that is not given. It is neither 0 nor 1 in any type, as those may need less room.
 */
static const _Alignas(cuDoubleComplex) uint64_t any[2] = {0x4040404040404040, 0x4040404040404040};

cusparseStatus_t sparse_plan_create(sparse_plan_t *plan, cusparseHandle_t handle, int routine)
{
    (void)handle;
    if ((unsigned)routine >= SPARSE_ROUTINES || !sparse_routine_has(routine, HAS_PLAN))
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_plan *made = calloc(1, sizeof *made);
    if (!made)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    made->routine = routine;
    cusparseStatus_t status = sparse_state_open(routine, &made->state);
    if (status)
        free(made);
    else
        *plan = made;
    return status;
}

cusparseStatus_t sparse_plan_destroy(sparse_plan_t plan)
{
    cusparseStatus_t status = sparse_state_close(plan->routine, plan->state);
    sparse_descriptors_destroy(&plan->progress.problem, &plan->descriptors);
    free(plan);
    return status;
}

static cusparseStatus_t take(struct sparse_work *work, enum sparse_step step)
{
    return sparse_is_older(work->problem->routine) ? sparse_older_step(work, step)
                                                   : sparse_generic_step(work, step);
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
    status = sparse_describe(&work);
    if (!status)
        status = sparse_state_open(problem->routine, &work.state);
    if (!status)
        status = take(&work, STEP_MEASURE);
    sparse_state_close(problem->routine, work.state);
    sparse_descriptors_destroy(problem, &work.descriptors);
    *size = work.size;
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
    if (address && sparse_routine_has(work->problem->routine, RUN_WAITS) &&
        !window_surrounds(address, bytes.end + SORTS_REACH))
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
    work->count = on_host;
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
    status =
        plan && step != STEP_ANALYSE ? resume(&work, plan, &request) : begin(&work, plan, &request);
    if (outcome)
        *outcome = (struct sparse_outcome){work.size, work.count};
    return status;
}
