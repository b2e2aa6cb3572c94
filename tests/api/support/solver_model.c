#include "solver_model.h"

#include <math.h>
#include <string.h>

enum {
    PART = sizeof(double complex[LD][LD]),
    PARTS = 64,
    WORK_BYTES = 32 * MEBIBYTE,
};

cusolverDnHandle_t solver;
cudaDataType type, real_type;
int *info, *pivots, lwork;
void *work;
size_t device_bytes, host_bytes;

static char *run;
static int parts_taken;

static void begin_check(cudaDataType next)
{
    type = next;
    real_type = next == CUDA_R_32F || next == CUDA_C_32F ? CUDA_R_32F : CUDA_R_64F;
    parts_taken = 0;
    assert_ok(cudaMemset(run, 0, (size_t)PARTS * PART));
    pivots = room();
    info = room();
    device_write(info, (int[]){UNTOUCHED, UNTOUCHED}, 2 * sizeof(int));
}

int open_solver(void **state)
{
    set_up(state);
    assert_ok(cusolverDnCreate(&solver));
    run = device_alloc((size_t)PARTS * PART);
    work = device_alloc(WORK_BYTES);
    begin_check(CUDA_R_32F);
    return 0;
}

int close_solver(void **state)
{
    assert_ok(cusolverDnDestroy(solver));
    device_free(run);
    device_free(work);
    return tear_down(state);
}

void in_every_type(void (*check)(cublasFillMode_t fill))
{
    static const cudaDataType types[] = {CUDA_C_64F, CUDA_C_32F, CUDA_R_64F, CUDA_R_32F};
    for (int i = 0; i < 8; i++) {
        begin_check(types[i / 2]);
        check(i % 2 ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER);
    }
    begin_check(CUDA_R_32F);
}

#define FOR_ELEMENTS(a)                                  \
    for (int column = 0; column < (a).columns; column++) \
        for (int row = 0; row < (a).rows; row++)

static double next_number(void)
{
    static uint32_t state;
    state = state * 1664525 + 1013904223;
    return (double)(state >> 24) / 128 - 1;
}

struct dense arbitrary(int rows, int columns)
{
    struct dense a = {.rows = rows, .columns = columns};
    FOR_ELEMENTS(a)
    {
        /* Far from singular, and with its largest elements off the diagonal. */
        a.at[column][row] = next_number() + 4 * (row == (column + 1) % rows);
        a.at[column][row] += type == real_type ? 0 : I * next_number();
    }
    return a;
}

struct dense positive_definite(int order)
{
    struct dense a = arbitrary(order, order);
    return product(adjoint(a), a);
}

struct dense identity(int order)
{
    struct dense a = {.rows = order, .columns = order};
    for (int i = 0; i < order; i++)
        a.at[i][i] = 1;
    return a;
}

struct dense adjoint(struct dense a)
{
    struct dense turned = {.rows = a.columns, .columns = a.rows};
    FOR_ELEMENTS(a)
    turned.at[row][column] = conj(a.at[column][row]);
    return turned;
}

struct dense product(struct dense a, struct dense b)
{
    assert_int_equal(a.columns, b.rows);
    struct dense c = {.rows = a.rows, .columns = b.columns};
    FOR_ELEMENTS(c)
    for (int i = 0; i < a.columns; i++)
        c.at[column][row] += a.at[i][row] * b.at[column][i];
    return c;
}

struct dense difference(struct dense a, struct dense b)
{
    assert_true(a.rows == b.rows && a.columns == b.columns);
    FOR_ELEMENTS(a)
    a.at[column][row] -= b.at[column][row];
    return a;
}

struct dense diagonal_of(struct dense column)
{
    struct dense a = identity(column.rows);
    for (int i = 0; i < a.rows; i++)
        a.at[i][i] = column.at[0][i];
    return a;
}

struct dense triangle(struct dense a, cublasFillMode_t fill)
{
    FOR_ELEMENTS(a)
    if (fill == CUBLAS_FILL_MODE_UPPER ? row > column : row < column)
        a.at[column][row] = 0;
    return a;
}

void *room(void)
{
    assert_true(parts_taken < PARTS);
    return run + (size_t)PART * parts_taken++;
}

union numbers {
    float s[LD][LD];
    double d[LD][LD];
    float complex c[LD][LD];
    double complex z[LD][LD];
};

void *upload(struct dense a)
{
    union numbers numbers = {.z = {{0}}};
    FOR_ELEMENTS(a)
    {
        double complex value = a.at[column][row];
        if (type == CUDA_R_32F)
            numbers.s[column][row] = (float)creal(value);
        else if (type == CUDA_R_64F)
            numbers.d[column][row] = creal(value);
        else if (type == CUDA_C_32F)
            numbers.c[column][row] = (float complex)value;
        else
            numbers.z[column][row] = value;
    }
    void *to = room();
    device_write(to, &numbers, sizeof numbers);
    return to;
}

void *list_of(void *first, void *second)
{
    void *list = room();
    device_write(list, (void *[]){first, second}, 2 * sizeof first);
    return list;
}

struct dense download_as(cudaDataType as, const void *from, int rows, int columns)
{
    union numbers numbers;
    device_read(&numbers, from, sizeof numbers);
    struct dense a = {.rows = rows, .columns = columns};
    FOR_ELEMENTS(a)
    a.at[column][row] = as == CUDA_R_32F   ? numbers.s[column][row]
                        : as == CUDA_R_64F ? numbers.d[column][row]
                        : as == CUDA_C_32F ? numbers.c[column][row]
                                           : numbers.z[column][row];
    return a;
}

void assert_near(struct dense found, struct dense expected)
{
    struct dense error = difference(found, expected);
    FOR_ELEMENTS(error)
    if (kernels_run() && !(cabs(error.at[column][row]) < (real_type == CUDA_R_32F ? 1e-3 : 1e-9)))
        fail_msg("in type %d, element (%d, %d) is out by %g", type, row, column,
                 cabs(error.at[column][row]));
}

void assert_orthonormal(struct dense columns)
{
    assert_near(product(adjoint(columns), columns), identity(columns.columns));
}

void assert_info(int index, int expected)
{
    assert_computed((int)device_word(info + index), expected);
}
