#include "softgpu/cusparse/operands.h"

#include <stdlib.h>

#include "softgpu/driver/memory/memory.h"

bool task_fault(const struct sparse_task *task, CUresult fault, const char *text)
{
    struct error error;
    fail(&error, "%s", text);
    context_fault(task->context, fault, &error);
    return false;
}

uint8_t *task_reach(const struct sparse_task *task, uint64_t address, size_t size, int64_t length,
                    bool writing)
{
    static uint8_t nothing;
    if (!length)
        return &nothing;
    if (size && address % size == 0)
        return memory_access(task->context, task->context->device, "a cuSPARSE routine", address,
                             length * size, writing);
    task_fault(task, CUDA_ERROR_MISALIGNED_ADDRESS, "a cuSPARSE array is not aligned to its type");
    return NULL;
}

uint8_t *task_array(const struct sparse_task *task, int place, int array, int64_t length)
{
    const struct sparse_operand *operand = &task->problem->operands[place];
    size_t size = sparse_element_size(operand, array);
    uint64_t skipped = operand->batch > 1 ? task->member * operand->strides[array] * size : 0;
    return task_reach(task, task->addresses->arrays[place][array] + skipped, size, length,
                      place == SPARSE_C);
}

void *task_allocate(const struct sparse_task *task, int64_t count, size_t size)
{
    void *memory = calloc(max_u64(count, 1), size);
    if (!memory)
        task_fault(task, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left for cuSPARSE");
    return memory;
}

int32_t task_operation(const struct sparse_task *task, int place)
{
    return place == SPARSE_C ? 0 : task->problem->operations[place];
}

bool dense_reach(const struct sparse_task *task, int place, struct dense *dense)
{
    const struct sparse_operand *operand = &task->problem->operands[place];
    int32_t operation = task_operation(task, place);
    int64_t near = sparse_type_size(operand->type), far = near * operand->leading;
    bool is_by_rows = sparse_is_by_rows(operand) != (operation != 0);
    *dense = (struct dense){
        task_array(task, place, ARRAY_VALUES, sparse_array(operand, ARRAY_VALUES).end),
        element_find(operand->type),
        (int64_t)sparse_height(operand, operation),
        (int64_t)sparse_width(operand, operation),
        is_by_rows ? far : near,
        is_by_rows ? near : far,
        operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
    };
    /* So that no loop runs over the long side of an empty one. */
    if (!dense->rows || !dense->columns)
        dense->rows = dense->columns = 0;
    return dense->bytes;
}

uint8_t *dense_at(const struct dense *dense, int64_t row, int64_t column)
{
    return dense->bytes + row * dense->row_step + column * dense->column_step;
}

double complex dense_get(const struct dense *dense, int64_t row, int64_t column)
{
    double complex value = element_get(dense->element, dense_at(dense, row, column));
    return dense->is_conjugated ? conj(value) : value;
}
