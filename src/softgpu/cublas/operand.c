#include "softgpu/cublas/operand.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

int saturated(int64_t value)
{
    return value > INT_MAX ? INT_MAX : value < -INT_MAX ? -INT_MAX : (int)value;
}

struct operand matrix_operand(cudaDataType type, const void *a, int64_t rows, int64_t columns,
                              int64_t leading, unsigned flags)
{
    if (rows > INT_MAX || columns > INT_MAX || (leading > INT_MAX && columns > 1))
        flags |= OPERAND_TOO_LARGE;
    return (struct operand){{.element = element_find(type),
                             .address = (uintptr_t)a,
                             .rows = saturated(rows),
                             .columns = saturated(columns),
                             .leading = saturated(leading)},
                            flags};
}

struct operand vector_operand(cudaDataType type, const void *x, int64_t length, int64_t increment,
                              unsigned flags)
{
    int64_t step = increment == INT64_MIN ? INT64_MAX : llabs(increment);
    return matrix_operand(type, x, 1, length, step,
                          flags | OPERAND_VECTOR | (increment < 0 ? OPERAND_REVERSED : 0));
}

struct operand run_operand(cudaDataType type, const void *x, int64_t length, unsigned flags)
{
    return vector_operand(type, x, length, 1, flags | OPERAND_RUN);
}

struct operand band_operand(cudaDataType type, const void *a, int64_t below, int64_t above,
                            int64_t columns, int64_t leading)
{
    int64_t rows = below < 0 || above < 0 ? -1 : (int64_t)saturated(below) + saturated(above) + 1;
    return matrix_operand(type, a, rows, columns, leading, 0);
}

struct operand packed_operand(cudaDataType type, const void *a, int64_t order, unsigned flags)
{
    int64_t n = saturated(order);
    return run_operand(type, a, n < 0 ? n : n * (n + 1) / 2, flags);
}

struct operand strided(struct operand operand, long long stride)
{
    operand.layout.stride = stride;
    return operand;
}

struct operand indirect(struct operand operand)
{
    operand.layout.indirect = true;
    return operand;
}

bool operand_is_empty(const struct operand *operand)
{
    return !operand->layout.rows || !operand->layout.columns;
}

uint8_t *view_at(struct view view, int row, int column)
{
    return view.bytes + ((size_t)column * (size_t)view.leading + (size_t)row) * view.element->size;
}

double complex view_get(struct view view, int row, int column)
{
    return element_get(view.element, view_at(view, row, column));
}

void view_put(struct view view, int row, int column, double complex value)
{
    element_put(view.element, view_at(view, row, column), value);
}

const struct element *working_element(const struct element *element)
{
    if (element->type == CUDA_C_8I)
        return element_find(CUDA_C_32F);
    return element->widen ? element_find(CUDA_R_32F) : element;
}

static void copy_operand(const struct operand *operand, struct view to, struct view from)
{
    int rows = operand->layout.rows, columns = operand->layout.columns;
    bool reverses = operand->flags & OPERAND_REVERSED;
    for (int column = 0; column < columns; column++) {
        int source = reverses ? columns - 1 - column : column;
        if (to.element == from.element)
            memcpy(view_at(to, 0, column), view_at(from, 0, source), rows * to.element->size);
        else
            for (int row = 0; row < rows; row++)
                view_put(to, row, column, view_get(from, row, source));
    }
}

bool operand_gather(const struct operand *operand, const struct element *wanted, struct view *view)
{
    const struct matrices *layout = &operand->layout;
    /* OpenBLAS would pass these through buffers of a fixed size, and find their ends in 32 bits. */
    bool is_spread = (operand->flags & OPERAND_VECTOR) &&
                     (layout->leading != 1 || (operand->flags & OPERAND_REVERSED));
    if (!is_spread && wanted == layout->element && !(operand->flags & OPERAND_PRIVATE))
        return true;
    size_t count = (size_t)layout->rows * (size_t)layout->columns;
    struct view copy = {calloc(count, wanted->size), wanted, layout->rows};
    if (!copy.bytes)
        return false;
    copy_operand(operand, copy, *view);
    *view = copy;
    return true;
}

void operand_scatter(const struct operand *operand, struct view gathered, struct view original)
{
    if (gathered.bytes == original.bytes)
        return;
    if (operand->flags & OPERAND_WRITTEN)
        copy_operand(operand, original, gathered);
    free(gathered.bytes);
}
