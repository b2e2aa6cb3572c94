#include "sparse_model.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ENTRIES = LARGEST_SIDE * LARGEST_SIDE,
    MOST_MADE = 512,
    ROOM = 16 * MEBIBYTE,
};

cusparseHandle_t handle;

static char *room;
static size_t used;
static cusparseSpMatDescr_t sparse_made[MOST_MADE];
static struct dense dense_made[MOST_MADE];
static int sparse_count, dense_count;

int sparse_set_up(void **state)
{
    set_up(state);
    assert_ok(cusparseCreate(&handle));
    assert_ok(cusparseSetStream(handle, stream));
    room = device_alloc(ROOM);
    used = 0;
    return 0;
}

int sparse_tear_down(void **state)
{
    gate.open = true;
    while (sparse_count)
        assert_ok(cusparseDestroySpMat(sparse_made[--sparse_count]));
    while (dense_count) {
        assert_ok(cusparseDestroyDnMat(dense_made[--dense_count].matrix));
        assert_ok(cusparseDestroyDnVec(dense_made[dense_count].vector));
    }
    assert_ok(cusparseDestroy(handle));
    device_free(room);
    return tear_down(state);
}

void *kept_copy(const void *bytes, size_t size)
{
    void *copy = room + used;
    used += (size / 256 + 1) * 256;
    assert_true(used <= ROOM);
    device_write(copy, bytes, size);
    return copy;
}

void *buffer_of(size_t size)
{
    uint32_t *ones = malloc(size + sizeof *ones);
    for (size_t i = 0; i <= size / sizeof *ones; i++)
        ones[i] = 1;
    void *buffer = kept_copy(ones, size);
    free(ones);
    return buffer;
}

/* Returns the size of the type. */
static size_t put(void *array, int place, cudaDataType type, double complex value)
{
    /* So that no zero has a sign. */
    double real = creal(value) + 0.0, imaginary = cimag(value) + 0.0;
    float single = (float)real;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    switch (type) {
    case CUDA_R_16BF:
        ((uint16_t *)array)[place] = bits >> 16;
        return sizeof(uint16_t);
    case CUDA_R_32F:
        ((float *)array)[place] = single;
        return sizeof(float);
    case CUDA_R_64F:
        ((double *)array)[place] = real;
        return sizeof(double);
    case CUDA_C_32F:
        ((cuComplex *)array)[place] = make_cuComplex(single, (float)imaginary);
        return sizeof(cuComplex);
    default:
        ((cuDoubleComplex *)array)[place] = make_cuDoubleComplex(real, imaginary);
        return sizeof(cuDoubleComplex);
    }
}

static double complex get(const void *array, int place, cudaDataType type)
{
    float single;
    switch (type) {
    case CUDA_R_16BF:
        memcpy(&single, &(uint32_t){(uint32_t)((const uint16_t *)array)[place] << 16},
               sizeof single);
        return single;
    case CUDA_R_32F:
        return ((const float *)array)[place];
    case CUDA_R_64F:
        return ((const double *)array)[place];
    case CUDA_C_32F:
        return ((const float complex *)array)[place];
    default:
        return ((const double complex *)array)[place];
    }
}

const void *scalar_of(cudaDataType type, double complex value)
{
    static cuDoubleComplex scalars[8];
    static unsigned next;
    cuDoubleComplex *scalar = &scalars[next++ % 8];
    put(scalar, 0, type, value);
    return scalar;
}

#define EACH_PLACE(a)                        \
    for (int row = 0; row < (a).rows; row++) \
        for (int column = 0; column < (a).columns; column++)

struct model model_of(int rows, int columns, cudaDataType type, unsigned seed, bool is_gappy)
{
    struct model a = {.rows = rows, .columns = columns};
    bool is_complex = type == CUDA_C_32F || type == CUDA_C_64F;
    EACH_PLACE(a)
    {
        seed = seed * 1103515245 + 12345;
        if (!is_gappy || (row != 1 && seed >> 16 & 1))
            a.at[row][column] = (seed >> 20) % 3 + 1 + (is_complex ? (seed >> 24) % 3 * I : 0);
    }
    return a;
}

struct model model_after(int operation, struct model a)
{
    struct model turned = {.rows = a.columns, .columns = a.rows};
    EACH_PLACE(a)
    turned.at[column][row] =
        operation == CUSPARSE_OPERATION_TRANSPOSE ? a.at[row][column] : conj(a.at[row][column]);
    return operation ? turned : a;
}

struct model model_product(struct model a, struct model b)
{
    struct model c = {.rows = a.rows, .columns = b.columns};
    EACH_PLACE(c)
    for (int k = 0; k < a.columns; k++)
        c.at[row][column] += a.at[row][k] * b.at[k][column];
    return c;
}

struct model model_sum(double complex alpha, struct model a, double complex beta, struct model b)
{
    EACH_PLACE(a)
    a.at[row][column] = alpha * a.at[row][column] + beta * b.at[row][column];
    return a;
}

static void *store_indices(const int64_t *indices, int count, struct storage storage)
{
    int64_t wide[MOST_ENTRIES + 1];
    int32_t narrow[MOST_ENTRIES + 1];
    for (int i = 0; i < count; i++)
        narrow[i] = (int32_t)(wide[i] = indices[i] + storage.base);
    return storage.is_wide ? kept_copy(wide, count * sizeof *wide)
                           : kept_copy(narrow, count * sizeof *narrow);
}

static void describe(struct stored *s, struct model a, struct storage storage)
{
    cusparseIndexType_t index = storage.is_wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    if (storage.format == CUSPARSE_FORMAT_COO)
        assert_ok(cusparseCreateCoo(&s->descriptor, a.rows, a.columns, s->count, s->outer, s->inner,
                                    s->values, index, storage.base, storage.type));
    else if (storage.format == CUSPARSE_FORMAT_BSR)
        assert_ok(cusparseCreateBsr(&s->descriptor, a.rows / BLOCK, a.columns / BLOCK, s->count,
                                    BLOCK, BLOCK, s->outer, s->inner, s->values, index, index,
                                    storage.base, storage.type,
                                    storage.is_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    else
        assert_ok((storage.format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr : cusparseCreateCsc)(
            &s->descriptor, a.rows, a.columns, s->count, s->outer, s->inner, s->values, index,
            index, storage.base, storage.type));
    assert_true(sparse_count < MOST_MADE);
    sparse_made[sparse_count++] = s->descriptor;
}

struct stored store(struct model a, struct storage storage)
{
    struct model lines = model_after(storage.format == CUSPARSE_FORMAT_CSC, a);
    int side = storage.format == CUSPARSE_FORMAT_BSR ? BLOCK : 1, area = side * side, count = 0;
    int64_t offsets[LARGEST_SIDE + 1] = {0}, rows[MOST_ENTRIES], columns[MOST_ENTRIES];
    cuDoubleComplex values[MOST_ENTRIES];
    size_t size = 0;
    for (int row = 0; row < lines.rows / side; offsets[++row] = count)
        for (int column = 0; column < lines.columns / side; column++) {
            bool is_kept = false;
            for (int i = 0; i < area; i++) {
                int down = storage.is_by_rows ? i / side : i % side;
                int across = storage.is_by_rows ? i % side : i / side;
                double complex value = lines.at[row * side + down][column * side + across];
                size = put(values, count * area + i, storage.type, value);
                is_kept |= value != 0;
            }
            rows[count] = row;
            columns[count] = column;
            count += is_kept;
        }
    struct stored s = {count,
                       storage.format == CUSPARSE_FORMAT_COO
                           ? store_indices(rows, count, storage)
                           : store_indices(offsets, lines.rows / side + 1, storage),
                       store_indices(columns, count, storage),
                       kept_copy(values, size * count * area), NULL};
    describe(&s, a, storage);
    return s;
}

static int place_in(struct dense dense, int row, int column)
{
    return dense.order == CUSPARSE_ORDER_ROW ? row * dense.leading + column
                                             : column * dense.leading + row;
}

struct dense store_dense(struct model a, cudaDataType type, cusparseOrder_t order)
{
    struct dense dense = {.type = type, .order = order, .leading = LARGEST_SIDE};
    cuDoubleComplex values[MOST_ENTRIES] = {0};
    EACH_PLACE(a)
    put(values, place_in(dense, row, column), type, a.at[row][column]);
    dense.values = kept_copy(values, sizeof values);
    assert_ok(cusparseCreateDnMat(&dense.matrix, a.rows, a.columns, dense.leading, dense.values,
                                  type, order));
    assert_ok(cusparseCreateDnVec(&dense.vector, a.rows, dense.values, type));
    assert_true(dense_count < MOST_MADE);
    return dense_made[dense_count++] = dense;
}

void assert_same_bytes(const void *actual, const void *expected, size_t size)
{
    cuDoubleComplex first[MOST_ENTRIES], second[MOST_ENTRIES];
    assert_ok(cudaStreamSynchronize(stream));
    device_read(first, actual, size);
    device_read(second, expected, size);
    if (kernels_run())
        assert_memory_equal(first, second, size);
}

void assert_dense(struct dense actual, struct model expected)
{
    cuDoubleComplex values[MOST_ENTRIES];
    assert_ok(cudaStreamSynchronize(stream));
    device_read(values, actual.values, sizeof values);
    EACH_PLACE(expected)
    {
        double complex value = get(values, place_in(actual, row, column), actual.type);
        if (kernels_run() && !(cabs(value - expected.at[row][column]) < 1e-3))
            fail_msg("at %d, %d: %g%+gi, not %g%+gi", row, column, creal(value), cimag(value),
                     creal(expected.at[row][column]), cimag(expected.at[row][column]));
    }
}

void assert_stored(struct stored actual, struct stored expected, int lines, size_t value_size)
{
    assert_same_bytes(actual.outer, expected.outer,
                      (lines ? lines + 1 : expected.count) * sizeof(int));
    assert_same_bytes(actual.inner, expected.inner, expected.count * sizeof(int));
    assert_same_bytes(actual.values, expected.values, expected.count * value_size);
}
