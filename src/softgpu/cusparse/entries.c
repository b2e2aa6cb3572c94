#include "softgpu/cusparse/entries.h"

#include <stdlib.h>

struct arrays {
    const struct sparse_operand *operand;
    uint8_t *outer, *inner, *values; /* NULL if it takes no part */
};

bool entries_add(const struct sparse_task *task, struct entries *list, struct entry entry)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 64;
        struct entry *items = reallocarray(list->items, capacity, sizeof *items);
        if (!items)
            return task_fault(task, CUDA_ERROR_OUT_OF_MEMORY,
                              "the host has no memory left for a sparse matrix");
        *list = (struct entries){items, list->count, capacity};
    }
    list->items[list->count++] = entry;
    return true;
}

/* For this many of its entries or blocks. */
static bool reach(const struct sparse_task *task, int place, unsigned parts, int64_t count,
                  struct arrays *arrays)
{
    struct sparse_operand used = task->problem->operands[place];
    used.count = count;
    *arrays = (struct arrays){.operand = &task->problem->operands[place]};
    uint8_t **found[SPARSE_ARRAYS] = {&arrays->outer, &arrays->inner, &arrays->values};
    const bool wanted[SPARSE_ARRAYS] = {parts & WITH_OUTER,
                                        parts & WITH_INNER && used.format != FORMAT_SPARSE_VECTOR,
                                        parts & (WITH_BYTES | WITH_NUMBERS)};
    for (int array = 0; array < SPARSE_ARRAYS; array++)
        if (wanted[array] &&
            !(*found[array] = task_array(task, place, array, sparse_array(&used, array).end)))
            return false;
    return true;
}

/* Counted from 0. One that is below the base is then past any bound. */
static uint64_t index_at(const struct arrays *arrays, const uint8_t *array, int64_t at)
{
    int64_t stored = arrays->operand->index_type == CUSPARSE_INDEX_64I
                         ? ((const volatile int64_t *)array)[at]
                         : ((const volatile int32_t *)array)[at];
    return (uint64_t)stored - arrays->operand->base;
}

static void put_index(const struct arrays *arrays, void *array, int64_t at, int64_t index)
{
    if (arrays->operand->index_type == CUSPARSE_INDEX_64I)
        ((int64_t *)array)[at] = index + arrays->operand->base;
    else
        ((int32_t *)array)[at] = (int32_t)(index + arrays->operand->base);
}

struct reading {
    const struct sparse_task *task;
    struct arrays arrays;
    const struct element *element; /* if values are converted */
    int32_t operation;
    struct entries *list;
};

static bool read_one(const struct reading *reading, int64_t row, int64_t column, int64_t position)
{
    struct entry entry = {reading->operation ? column : row, reading->operation ? row : column,
                          .position = position};
    size_t size = sparse_type_size(reading->arrays.operand->type);
    if (reading->element)
        entry.number = element_get(reading->element, reading->arrays.values + position * size);
    else if (reading->arrays.values)
        memcpy(entry.bytes, reading->arrays.values + position * size, size);
    if (reading->operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE)
        entry.number = conj(entry.number);
    return entries_add(reading->task, reading->list, entry);
}

static bool read_block(const struct reading *reading, uint64_t line, int64_t at)
{
    const struct arrays *arrays = &reading->arrays;
    const struct sparse_operand *o = arrays->operand;
    uint64_t inner = arrays->inner ? index_at(arrays, arrays->inner, at) : 0;
    if (line >= (uint64_t)sparse_lines(o) ||
        (arrays->inner && inner >= (uint64_t)sparse_line_length(o)))
        return task_fault(reading->task, CUDA_ERROR_ILLEGAL_ADDRESS,
                          "a sparse matrix has an index that lies outside it");
    int64_t row = (int64_t)(sparse_is_by_rows(o) ? line : inner) * o->block_rows;
    int64_t column = (int64_t)(sparse_is_by_rows(o) ? inner : line) * o->block_columns;
    int64_t size = o->block_rows * o->block_columns;
    bool is_by_rows = o->order == CUSPARSE_ORDER_ROW;
    for (int64_t i = 0; i < size; i++)
        if (!read_one(reading, row + (is_by_rows ? i / o->block_columns : i % o->block_rows),
                      column + (is_by_rows ? i % o->block_columns : i / o->block_rows),
                      at * size + i))
            return false;
    return true;
}

static bool read_compressed(const struct reading *reading)
{
    const struct arrays *arrays = &reading->arrays;
    uint64_t at = index_at(arrays, arrays->outer, 0);
    for (int64_t line = 0; line < sparse_lines(arrays->operand); line++) {
        uint64_t end = index_at(arrays, arrays->outer, line + 1);
        if (end < at || end > (uint64_t)arrays->operand->count)
            return task_fault(reading->task, CUDA_ERROR_ILLEGAL_ADDRESS,
                              "a sparse matrix has offsets that fall, or pass its last entry");
        for (; at < end; at++)
            if (!read_block(reading, line, (int64_t)at))
                return false;
    }
    return true;
}

bool entries_read(const struct sparse_task *task, int place, unsigned parts, struct entries *list)
{
    const struct sparse_operand *operand = &task->problem->operands[place];
    struct reading reading = {task,
                              .element = parts & WITH_NUMBERS ? element_find(operand->type) : NULL,
                              .operation = task_operation(task, place), .list = list};
    if (!operand->count)
        return true;
    if (!reach(task, place, parts, operand->count, &reading.arrays) || !reading.arrays.outer)
        return false;
    if (sparse_has_offsets(operand))
        return read_compressed(&reading);
    for (int64_t at = 0; at < operand->count; at++)
        if (!read_block(&reading, index_at(&reading.arrays, reading.arrays.outer, at), at))
            return false;
    return true;
}

static int compare(const void *first, const void *second, void *by_column)
{
    const struct entry *a = first, *b = second;
    int rows = (a->row > b->row) - (a->row < b->row);
    int columns = (a->column > b->column) - (a->column < b->column);
    if (rows || columns)
        return (*(bool *)by_column ? columns : !rows) ? columns : rows;
    return (a->position > b->position) - (a->position < b->position);
}

void entries_sort(struct entries *list, size_t first, bool by_column)
{
    if (first < list->count)
        qsort_r(list->items + first, list->count - first, sizeof *list->items, compare, &by_column);
}

void entries_merge(struct entries *list, size_t first)
{
    entries_sort(list, first, false);
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        const struct entry *entry = &list->items[i];
        struct entry *last = kept > first ? &list->items[kept - 1] : NULL;
        if (last && last->row == entry->row && last->column == entry->column)
            last->number += entry->number;
        else
            list->items[kept++] = *entry;
    }
    list->count = kept;
}

static int64_t line_of(const struct sparse_operand *operand, const struct entry *entry)
{
    return sparse_is_by_rows(operand) ? entry->row : entry->column;
}

static void write_offsets(const struct arrays *arrays, const struct entries *list)
{
    size_t at = 0;
    for (int64_t line = 0; line <= sparse_lines(arrays->operand); line++) {
        while (at < list->count && line_of(arrays->operand, &list->items[at]) < line)
            at++;
        put_index(arrays, arrays->outer, line, (int64_t)at);
    }
}

bool entries_write(const struct sparse_task *task, unsigned parts, const struct entries *list)
{
    const struct sparse_operand *o = &task->problem->operands[SPARSE_C];
    int64_t count = (int64_t)list->count;
    bool has_offsets = sparse_has_offsets(o);
    if (count > o->count && (parts != WITH_OUTER || !has_offsets))
        return task_fault(task, CUDA_ERROR_ILLEGAL_ADDRESS,
                          "a sparse result has more entries than there is room for");
    struct arrays arrays;
    if (!reach(task, SPARSE_C, parts, count, &arrays))
        return false;
    if (arrays.outer && has_offsets)
        write_offsets(&arrays, list);
    const struct element *element = parts & WITH_NUMBERS ? element_find(o->type) : NULL;
    size_t size = sparse_type_size(o->type);
    for (int64_t at = 0; at < count; at++) {
        const struct entry *entry = &list->items[at];
        if (arrays.outer && !has_offsets)
            put_index(&arrays, arrays.outer, at, entry->row);
        if (arrays.inner)
            put_index(&arrays, arrays.inner, at, sparse_is_by_rows(o) ? entry->column : entry->row);
        if (element)
            element_put(element, arrays.values + at * size, entry->number);
        else if (arrays.values)
            memcpy(arrays.values + at * size, entry->bytes, size);
    }
    return true;
}
