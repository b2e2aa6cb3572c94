/* Products, sums and triangular solves. */
#include "softgpu/cusparse/routines.h"

/* As complex numbers, a real infinity would get a part that is not a number. */
static double complex times(double complex a, double complex b)
{
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) * creal(b) : a * b;
}

static double complex over(double complex a, double complex b)
{
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) / creal(b) : a / b;
}

/* What was there is not read if beta is 0. */
static double complex blend(const struct sparse_task *task, const struct element *element,
                            const void *old, double complex sum)
{
    return times(task->alpha, sum) +
           (task->beta == 0 ? 0 : times(task->beta, element_get(element, old)));
}

static bool reach_dense_sides(const struct sparse_task *task, struct scratch *scratch,
                              struct dense *b, struct dense *c)
{
    return dense_reach(task, SPARSE_B, b) && dense_reach(task, SPARSE_C, c) &&
           (scratch->column = task_allocate(task, c->rows, sizeof *scratch->column));
}

bool sparse_multiply(struct sparse_task *task, struct scratch *scratch)
{
    struct dense b, c;
    if (!entries_read(task, SPARSE_A, PATTERN | WITH_NUMBERS, &scratch->a) ||
        !reach_dense_sides(task, scratch, &b, &c))
        return false;
    double complex *sums = scratch->column;
    for (int64_t column = 0; column < c.columns; column++) {
        for (size_t i = 0; i < scratch->a.count; i++) {
            const struct entry *entry = &scratch->a.items[i];
            sums[entry->row] += times(entry->number, dense_get(&b, entry->column, column));
        }
        for (int64_t row = 0; row < c.rows; sums[row++] = 0) {
            uint8_t *result = dense_at(&c, row, column);
            element_put(c.element, result, blend(task, c.element, result, sums[row]));
        }
    }
    return true;
}

bool sparse_sample(struct sparse_task *task, struct scratch *scratch)
{
    const struct sparse_operand *c = &task->problem->operands[SPARSE_C];
    const struct element *element = element_find(c->type);
    struct dense a, b;
    uint8_t *values = task_array(task, SPARSE_C, ARRAY_VALUES, sparse_array(c, ARRAY_VALUES).end);
    if (!values || !entries_read(task, SPARSE_C, PATTERN, &scratch->c) ||
        !dense_reach(task, SPARSE_A, &a) || !dense_reach(task, SPARSE_B, &b))
        return false;
    for (size_t i = 0; i < scratch->c.count; i++) {
        const struct entry *entry = &scratch->c.items[i];
        double complex sum = 0;
        for (int64_t k = 0; k < a.columns; k++)
            sum += times(dense_get(&a, entry->row, k), dense_get(&b, k, entry->column));
        uint8_t *result = values + entry->position * element->size;
        element_put(element, result, blend(task, element, result, sum));
    }
    return true;
}

/* The first of a sorted list's entries that is in this row or a later one. */
static size_t find_row(const struct entries *list, int64_t row)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Counts the products, and after the analysis sums them too, a row at a time. */
static bool expand_products(struct sparse_task *task, struct scratch *scratch)
{
    const struct entries *a = &scratch->a, *b = &scratch->b;
    for (size_t i = 0, row_start = 0; i < a->count; i++) {
        const struct entry *left = &a->items[i];
        size_t first = find_row(b, left->column), end = find_row(b, left->column + 1);
        task->count += (int64_t)(end - first);
        for (size_t j = first; j < end && task->step != STEP_ANALYSE; j++)
            if (!entries_add(task, &scratch->c,
                             (struct entry){left->row, b->items[j].column, left->position,
                                            .number = times(left->number, b->items[j].number)}))
                return false;
        if (i + 1 == a->count || left[1].row != left->row) {
            entries_merge(&scratch->c, row_start);
            row_start = scratch->c.count;
        }
    }
    return true;
}

static bool read_both(const struct sparse_task *task, struct entries *a, struct entries *b)
{
    unsigned parts = task->step == STEP_RUN ? PATTERN | WITH_NUMBERS : PATTERN;
    return entries_read(task, SPARSE_A, parts, a) && entries_read(task, SPARSE_B, parts, b);
}

/* Unless beta is 0, the result must have had the product's pattern already. */
bool sparse_multiply_sparse(struct sparse_task *task, struct scratch *scratch)
{
    if (!read_both(task, &scratch->a, &scratch->b) || !expand_products(task, scratch))
        return false;
    if (task->step == STEP_COMPUTE_PRODUCT)
        task->count = (int64_t)scratch->c.count;
    if (task->step != STEP_RUN)
        return true;
    const struct element *element = element_find(task->problem->compute_type);
    const uint8_t *old = task_array(task, SPARSE_C, ARRAY_VALUES, (int64_t)scratch->c.count);
    if (!old)
        return false;
    for (size_t i = 0; i < scratch->c.count; i++)
        scratch->c.items[i].number =
            blend(task, element, old + i * element->size, scratch->c.items[i].number);
    return entries_write(task, PATTERN | WITH_NUMBERS, &scratch->c);
}

static bool add_scaled(const struct sparse_task *task, struct entries *sum,
                       const struct entries *term, double complex scalar)
{
    for (size_t i = 0; i < term->count; i++) {
        struct entry entry = term->items[i];
        entry.number = times(scalar, entry.number);
        if (!entries_add(task, sum, entry))
            return false;
    }
    return true;
}

bool sparse_add(struct sparse_task *task, struct scratch *scratch)
{
    if (!read_both(task, &scratch->a, &scratch->b) ||
        !add_scaled(task, &scratch->c, &scratch->a, task->alpha) ||
        !add_scaled(task, &scratch->c, &scratch->b, task->beta))
        return false;
    entries_merge(&scratch->c, 0);
    task->count = (int64_t)scratch->c.count;
    return entries_write(task, task->step == STEP_RUN ? PATTERN | WITH_NUMBERS : WITH_OUTER,
                         &scratch->c);
}

/* The first row of blocks with nothing on its diagonal, or after a solve with a 0 there; or -1. */
static int64_t find_pivot(const struct sparse_task *task, const struct entries *list)
{
    const struct sparse_operand *a = &task->problem->operands[SPARSE_A];
    int64_t next = 0;
    for (size_t i = 0; i < list->count; i++)
        next += list->items[i].row == next && list->items[i].column == next &&
                (task->step == STEP_ANALYSE || list->items[i].number != 0);
    return a->diagonal || next == sparse_height(a, 0) ? -1 : next / a->block_rows + a->base;
}

static void substitute(const struct sparse_task *task, const struct entries *list, int64_t order,
                       double complex *x)
{
    const struct sparse_operand *a = &task->problem->operands[SPARSE_A];
    bool is_lower = (a->fill == CUSPARSE_FILL_MODE_LOWER) == !task_operation(task, SPARSE_A);
    for (int64_t done = 0; done < order; done++) {
        int64_t row = is_lower ? done : order - 1 - done;
        double complex diagonal = 0;
        for (size_t i = find_row(list, row); i < list->count && list->items[i].row == row; i++) {
            const struct entry *entry = &list->items[i];
            if (entry->column == row)
                diagonal = entry->number;
            else if ((entry->column < row) == is_lower)
                x[row] -= times(entry->number, x[entry->column]);
        }
        if (a->diagonal == CUSPARSE_DIAG_TYPE_NON_UNIT)
            x[row] = over(x[row], diagonal);
    }
}

bool sparse_solve(struct sparse_task *task, struct scratch *scratch)
{
    if (!entries_read(task, SPARSE_A, PATTERN | WITH_NUMBERS, &scratch->a))
        return false;
    entries_merge(&scratch->a, 0);
    task->count = find_pivot(task, &scratch->a);
    if (task->step == STEP_ANALYSE)
        return true;
    struct dense b, c;
    if (!reach_dense_sides(task, scratch, &b, &c))
        return false;
    for (int64_t column = 0; column < c.columns; column++) {
        for (int64_t row = 0; row < c.rows; row++)
            scratch->column[row] = times(task->alpha, dense_get(&b, row, column));
        substitute(task, &scratch->a, c.rows, scratch->column);
        for (int64_t row = 0; row < c.rows; row++)
            element_put(c.element, dense_at(&c, row, column), scratch->column[row]);
    }
    return true;
}
