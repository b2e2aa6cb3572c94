/* The routines that only move values, which they do bit for bit. */
#include "softgpu/cusparse/routines.h"

static size_t value_size(const struct sparse_task *task)
{
    return sparse_type_size(task->problem->compute_type);
}

/* Scattering leaves the other places as they were. */
bool sparse_to_dense(struct sparse_task *task, struct scratch *scratch)
{
    struct dense c;
    if (!entries_read(task, SPARSE_A, PATTERN | WITH_BYTES, &scratch->a) ||
        !dense_reach(task, SPARSE_C, &c))
        return false;
    for (int64_t row = 0; row < c.rows && task->problem->routine != SPARSE_SCATTER; row++)
        for (int64_t column = 0; column < c.columns; column++)
            memset(dense_at(&c, row, column), 0, value_size(task));
    for (size_t i = 0; i < scratch->a.count; i++) {
        const struct entry *entry = &scratch->a.items[i];
        memcpy(dense_at(&c, entry->row, entry->column), entry->bytes, value_size(task));
    }
    return true;
}

static bool write_sorted(const struct sparse_task *task, unsigned parts, struct entries *list)
{
    entries_sort(list, 0,
                 task->problem->routine == SPARSE_SORT_BY_COLUMN ||
                     !sparse_is_by_rows(&task->problem->operands[SPARSE_C]));
    return entries_write(task, parts, list);
}

bool sparse_from_dense(struct sparse_task *task, struct scratch *scratch)
{
    struct dense a;
    if (!dense_reach(task, SPARSE_A, &a))
        return false;
    for (int64_t row = 0; row < a.rows; row++)
        for (int64_t column = 0; column < a.columns; column++) {
            struct entry entry = {.row = row, .column = column};
            memcpy(entry.bytes, dense_at(&a, row, column), value_size(task));
            if (element_get(a.element, entry.bytes) != 0 && !entries_add(task, &scratch->c, entry))
                return false;
        }
    task->count = (int64_t)scratch->c.count;
    if (task->step == STEP_RUN)
        return write_sorted(task, PATTERN | WITH_BYTES, &scratch->c);
    return !sparse_has_offsets(&task->problem->operands[SPARSE_C]) ||
           write_sorted(task, WITH_OUTER, &scratch->c);
}

bool sparse_gather(struct sparse_task *task, struct scratch *scratch)
{
    struct dense a;
    if (!entries_read(task, SPARSE_C, PATTERN, &scratch->c) || !dense_reach(task, SPARSE_A, &a))
        return false;
    for (size_t i = 0; i < scratch->c.count; i++) {
        struct entry *entry = &scratch->c.items[i];
        memcpy(entry->bytes, dense_at(&a, entry->row, 0), value_size(task));
    }
    return entries_write(task, WITH_BYTES, &scratch->c);
}

bool sparse_convert(struct sparse_task *task, struct scratch *scratch)
{
    unsigned parts = task->problem->routine != SPARSE_TRANSPOSE ? WITH_OUTER
                     : task->problem->moves_values              ? PATTERN | WITH_BYTES
                                                                : PATTERN;
    return entries_read(task, SPARSE_A, parts, &scratch->a) &&
           write_sorted(task, parts, &scratch->a);
}

bool sparse_sort(struct sparse_task *task, struct scratch *scratch)
{
    bool has_offsets = sparse_has_offsets(&task->problem->operands[SPARSE_C]);
    return entries_read(task, SPARSE_C, PATTERN | WITH_BYTES, &scratch->c) &&
           write_sorted(task, (has_offsets ? WITH_INNER : PATTERN) | WITH_BYTES, &scratch->c);
}

bool sparse_count_up(struct sparse_task *task, struct scratch *scratch)
{
    (void)scratch;
    struct dense c;
    if (!dense_reach(task, SPARSE_C, &c))
        return false;
    for (int32_t row = 0; row < c.rows; row++)
        memcpy(dense_at(&c, row, 0), &row, sizeof row);
    return true;
}
