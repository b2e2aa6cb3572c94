#include "softgpu/cudnn/work.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "softgpu/cublas/blas.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/core/variant.h"
#include "softgpu/driver/memory/memory.h"

/* Of the operands of all running calls. It bounds the host memory that their copies take. */
#define MOST_VALUES (2 * GIB / sizeof(double))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_shrunk = PTHREAD_COND_INITIALIZER;
static uint64_t values_in_use;

struct work_operand work_input(struct tensor tensor, const void *address)
{
    return (struct work_operand){tensor, (uintptr_t)address, .is_read = true};
}

struct work_operand work_output(struct tensor tensor, void *address, double alpha, double beta)
{
    return (struct work_operand){tensor, (uintptr_t)address, false, true, alpha, beta};
}

struct work_operand work_update(struct tensor tensor, void *address)
{
    return (struct work_operand){tensor, (uintptr_t)address, true, true, 1, 0};
}

struct work_operand work_temporary(struct tensor tensor)
{
    return (struct work_operand){.tensor = tensor};
}

struct work_operand work_optional(struct work_operand operand)
{
    return operand.address ? operand : (struct work_operand){0};
}

struct work_operand work_scaled(struct tensor tensor, void *address, const void *alpha,
                                const void *beta)
{
    if (!alpha || !beta)
        return work_output(tensor, NULL, 0, 0);
    return work_output(tensor, address, work_scalar(&tensor, alpha), work_scalar(&tensor, beta));
}

double work_scalar(const struct tensor *tensor, const void *scalar)
{
    return dnn_value(tensor->type == CUDNN_DATA_DOUBLE ? tensor->type : CUDNN_DATA_FLOAT, scalar);
}

/* An operand and its copy, which are gone through in rows along the last dimension. */
struct transfer {
    const struct work_operand *operand;
    const struct element *element;
    uint8_t *bytes;
    double *values;
    bool is_storing;
};

static void transfer_rows(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    const struct transfer *transfer = job;
    const struct element *element = transfer->element;
    const struct tensor *tensor = &transfer->operand->tensor;
    uint64_t length = (uint64_t)tensor->sizes[tensor->rank - 1];
    uint64_t step = (uint64_t)tensor->strides[tensor->rank - 1] * element->size;
    double alpha = transfer->operand->alpha, beta = transfer->operand->beta;
    for (uint64_t row = first; row < first + count && !context->stopped; row++) {
        uint8_t *bytes = transfer->bytes + tensor_row_offset(tensor, row) * element->size;
        double *values = transfer->values + row * length;
        for (uint64_t i = 0; i < length; i++) {
            uint8_t *at = bytes + i * step;
            if (!transfer->is_storing)
                values[i] = element->load(at);
            else if (beta == 0) /* then it may hold anything, NaN included */
                element->store(at, alpha * values[i]);
            else
                element->store(at, alpha * values[i] + beta * element->load(at));
        }
    }
}

static void transfer_all(const struct transfer *transfer, struct context *context)
{
    pool_run(context, transfer_rows, transfer, tensor_rows(&transfer->operand->tensor));
}

static bool run_out_of_memory(struct context *context)
{
    static const struct error error = {"the host has no memory left for a cuDNN call"};
    context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &error);
    return false;
}

static bool is_only_on_host(const struct work_operand *operand)
{
    return !operand->is_read && !operand->is_written;
}

/* These two fault the context if they fail. */
static bool reach(struct transfer *transfer, struct context *context)
{
    const struct work_operand *operand = transfer->operand;
    transfer->element = dnn_element(operand->tensor.type);
    size_t size = transfer->element->size;
    if (operand->address % size) {
        struct error error;
        fail(&error, "a cuDNN operand at 0x%" PRIx64 " is not aligned to %zu bytes",
             operand->address, size);
        context_fault(context, CUDA_ERROR_MISALIGNED_ADDRESS, &error);
        return false;
    }
    transfer->bytes = memory_access(context, context->device, "a cuDNN call", operand->address,
                                    pitched_extent(size, tensor_extent(&operand->tensor), size),
                                    operand->is_written);
    return transfer->bytes;
}

static bool gather(struct transfer *transfer, struct context *context)
{
    const struct work_operand *operand = transfer->operand;
    if (!is_only_on_host(operand) && !reach(transfer, context))
        return false;
    transfer->values = calloc(tensor_count(&operand->tensor, 0), sizeof(double));
    if (!transfer->values)
        return run_out_of_memory(context);
    if (operand->is_read)
        transfer_all(transfer, context);
    return true;
}

/* The calls that it waits for are running, and wait for nothing. */
static uint64_t take_room(const struct work *work)
{
    uint64_t count = 0;
    for (size_t i = 0; i < MOST_WORK_OPERANDS; i++)
        if (work->operands[i].tensor.rank)
            count += tensor_count(&work->operands[i].tensor, 0);
    pthread_mutex_lock(&lock);
    while (count > MOST_VALUES - values_in_use)
        pthread_cond_wait(&has_shrunk, &lock);
    values_in_use += count;
    pthread_mutex_unlock(&lock);
    return count;
}

static void give_room_back(uint64_t count)
{
    pthread_mutex_lock(&lock);
    values_in_use -= count;
    pthread_cond_broadcast(&has_shrunk);
    pthread_mutex_unlock(&lock);
}

static void run_work(const struct command *command, struct context *context)
{
    const struct work *work = (const struct work *)command;
    struct transfer transfers[MOST_WORK_OPERANDS] = {0};
    double *values[MOST_WORK_OPERANDS] = {0};
    uint64_t room = take_room(work);
    bool is_sound = true;
    for (size_t i = 0; i < MOST_WORK_OPERANDS && is_sound; i++) {
        transfers[i].operand = &work->operands[i];
        is_sound = !work->operands[i].tensor.rank || gather(&transfers[i], context);
        values[i] = transfers[i].values;
    }
    if (is_sound && !work->compute(work, context, values))
        is_sound = run_out_of_memory(context);
    for (size_t i = 0; i < MOST_WORK_OPERANDS; i++) {
        transfers[i].is_storing = true;
        if (is_sound && values[i] && work->operands[i].is_written)
            transfer_all(&transfers[i], context);
        free(values[i]);
    }
    give_room_back(room);
}

static cudnnStatus_t check_operands(const struct work *work)
{
    uint64_t total = 0;
    for (size_t i = 0; i < MOST_WORK_OPERANDS; i++) {
        const struct work_operand *operand = &work->operands[i];
        bool is_temporary = is_only_on_host(operand);
        if (is_temporary && !operand->tensor.rank)
            continue;
        uint64_t count = tensor_count(&operand->tensor, 0);
        if ((!operand->address && !is_temporary) || !operand->tensor.rank || !count)
            return CUDNN_STATUS_BAD_PARAM;
        /* Integers are only ever written, as a reduction's indices. */
        if (!dnn_element(operand->tensor.type) ||
            (operand->is_read && operand->tensor.type == CUDNN_DATA_INT32))
            return dnn_refuse("data type %d", operand->tensor.type);
        if (variant.does_work && count > MOST_VALUES - total)
            return dnn_refuse("room for more than %" PRIu64 " elements in a call", MOST_VALUES);
        total += count;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t work_submit(cudnnHandle_t handle, const struct work *work, size_t size)
{
    struct blas settings;
    if (blas_settings((cublasHandle_t)handle, &settings))
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = check_operands(work);
    if (status)
        return status;
    struct command *queued = command_create(COMMAND_KERNEL, size, run_work);
    if (!queued)
        return CUDNN_STATUS_ALLOC_FAILED;
    memcpy(queued + 1, &work->command + 1, size - sizeof *queued);
    return blas_submit(&settings, queued) ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}
