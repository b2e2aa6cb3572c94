#include "blas_model.h"

#include <stdlib.h>
#include <string.h>

#include "matrix.h"

/* Enough that each way of calling gets its turn, if each case is run once. */
enum {
    MANY_CASES = 8
};

double complex model[RUN_LENGTH];
cublasHandle_t blas;
enum precision precision;
bool is_wide, is_by_type;

static bool scalars_on_device, as_graph, waits_for_result;
static char *run, *device_result;
static void **pointers;
static double complex host_run[RUN_LENGTH], host_result; /* as the device has them */

/* What ALPHA is in every real precision. */
static const float float_alpha = 2;
static float *device_float_alpha;

static const struct format {
    cudaDataType element, real;
    double rounding; /* the relative error that storing a result may add */
} formats[] = {
    [SINGLE] = {CUDA_R_32F, CUDA_R_32F, 0},         [DOUBLE] = {CUDA_R_64F, CUDA_R_64F, 0},
    [SINGLE_COMPLEX] = {CUDA_C_32F, CUDA_R_32F, 0}, [DOUBLE_COMPLEX] = {CUDA_C_64F, CUDA_R_64F, 0},
    [HALF] = {CUDA_R_16F, CUDA_R_16F, 0x1p-10},     [BFLOAT] = {CUDA_R_16BF, CUDA_R_16BF, 0x1p-7},
};

static double complex complex_of(double real, double imaginary)
{
    return real + imaginary * I;
}

bool is_complex(void)
{
    return element_type() != real_type();
}

cudaDataType element_type(void)
{
    return formats[precision].element;
}

cudaDataType real_type(void)
{
    return formats[precision].real;
}

cudaDataType execution_type(void)
{
    return precision >= HALF ? CUDA_R_32F : element_type();
}

cudaDataType real_execution_type(void)
{
    return precision >= HALF ? CUDA_R_32F : real_type();
}

bool is_near(double complex found, double complex expected)
{
    return found == expected ||
           cabs(found - expected) <= 1e-3 + formats[precision].rounding * cabs(expected);
}

static size_t element_size(void)
{
    return size_of(real_type()) << is_complex();
}

static double complex read_element(const void *from, size_t index)
{
    const char *at = (const char *)from + index * element_size();
    return complex_of(decode_number(real_type(), at),
                      is_complex() ? decode_number(real_type(), at + size_of(real_type())) : 0);
}

static void write_element(size_t index, double complex value)
{
    char *at = (char *)host_run + index * element_size();
    encode_number(real_type(), creal(value), at);
    if (is_complex())
        encode_number(real_type(), cimag(value), at + size_of(real_type()));
}

int open_model(void **state)
{
    set_up(state);
    assert_ok(cublasCreate(&blas));
    assert_ok(cublasSetStream(blas, stream));
    run = device_alloc(sizeof host_run);
    device_result = device_alloc(sizeof host_result);
    pointers = device_alloc(sizeof(void *[3][BATCH]));
    device_float_alpha = device_copy_of(&float_alpha, sizeof float_alpha);
    return 0;
}

int close_model(void **state)
{
    assert_ok(cublasDestroy(blas));
    device_free(run);
    device_free(device_result);
    device_free(pointers);
    device_free(device_float_alpha);
    return tear_down(state);
}

void *on_device(int place)
{
    return run + (size_t)place * element_size();
}

void *batch_at(int place)
{
    return pointers + place / B * BATCH;
}

void *scalar(int place)
{
    return scalars_on_device ? on_device(place) : (char *)host_run + place * element_size();
}

void *execution_alpha(void)
{
    if (precision < HALF)
        return scalar(ALPHA);
    return scalars_on_device ? device_float_alpha : (void *)&float_alpha;
}

void expect_scalar(int place, double complex value)
{
    if (scalars_on_device)
        model[place] = value;
    else
        assert_true(is_near(read_element(host_run, (size_t)place), value));
}

static void fill_model(unsigned seed)
{
    uint8_t *noise = pattern(2 * RUN_LENGTH, seed);
    for (int i = 0; i < RUN_LENGTH; i++)
        model[i] = complex_of(noise[i] % 7 - 3, is_complex() ? noise[RUN_LENGTH + i] % 5 - 2 : 0);
    free(noise);
    model[ALPHA] = complex_of(2, is_complex());
    model[BETA] = complex_of(-3, 2 * is_complex());
}

static void write_pointers(void)
{
    const int places[] = {A, B, C};
    void *all[3][BATCH];
    for (int i = 0; i < 3 * BATCH; i++)
        all[i / BATCH][i % BATCH] = on_device(places[i / BATCH] + i % BATCH * STRIDE);
    device_write(pointers, all, sizeof all);
}

void *result(void)
{
    waits_for_result = true;
    memset(&host_result, 0x55, sizeof host_result);
    device_write(device_result, &host_result, sizeof host_result);
    return scalars_on_device ? device_result : (void *)&host_result;
}

/* A result for the host cannot be captured. */
static bool captures(void)
{
    return as_graph && (scalars_on_device || !waits_for_result);
}

void begin_call(void)
{
    for (size_t i = 0; i < RUN_LENGTH; i++)
        write_element(i, model[i]);
    device_write(run, host_run, RUN_LENGTH * element_size());
    assert_ok(cudaDeviceSynchronize());
    if (captures())
        assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
}

void end_call(cublasStatus_t status)
{
    assert_ok(status);
    memset(host_run, 0, 2 * element_size()); /* the call has taken its scalars */
    if (captures()) {
        cudaGraphExec_t executable = finish_capture(stream);
        run_graph(executable);
        assert_ok(cudaGraphExecDestroy(executable));
    }
    if (waits_for_result && !scalars_on_device)
        return;
    assert_ok(cudaStreamSynchronize(stream));
    if (waits_for_result)
        device_read(&host_result, device_result, sizeof host_result);
}

static const void *result_of_size(size_t size)
{
    for (size_t i = size; i < sizeof host_result; i++)
        assert_int_equal(((const uint8_t *)&host_result)[i], 0x55);
    return &host_result;
}

int64_t whole_result(void)
{
    int64_t value = 0;
    size_t size = is_wide ? sizeof(int64_t) : sizeof(int);
    memcpy(&value, result_of_size(size), size);
    return value;
}

double real_result(cudaDataType type)
{
    return decode_number(type, result_of_size(size_of(type)));
}

double complex element_result(void)
{
    return read_element(result_of_size(element_size()), 0);
}

void accept_from_device(int place, int count)
{
    device_read(host_run, on_device(place), (size_t)count * element_size());
    for (int i = 0; i < count; i++)
        model[place + i] = read_element(host_run, (size_t)i);
}

static void assert_model_on_device(int which)
{
    device_read(host_run, run, RUN_LENGTH * element_size());
    for (size_t i = 0; i < RUN_LENGTH; i++) {
        double complex found = read_element(host_run, i);
        if (kernels_run() && !is_near(found, model[i]))
            fail_msg("case %d, precision %d: element %zu is %g%+gi, not %g%+gi", which, precision,
                     i, creal(found), cimag(found), creal(model[i]), cimag(model[i]));
    }
}

void check_in(enum precision first, enum precision last, void (*check)(int which), int cases)
{
    int runs = cases < MANY_CASES ? 2 : 1;
    for (precision = first; precision <= last; precision++) {
        write_pointers();
        for (int i = 0; i < runs * cases; i++) {
            is_wide = (i + precision) % 2;
            scalars_on_device = (i + i / 2 + precision / 2) % 2;
            as_graph = (i / 2 + precision) % 3 == 0;
            waits_for_result = false;
            assert_ok(cublasSetPointerMode(blas, scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE
                                                                   : CUBLAS_POINTER_MODE_HOST));
            fill_model((unsigned)i);
            check(i / runs);
            assert_model_on_device(i / runs);
        }
    }
}

void check_everywhere(void (*check)(int which), int cases)
{
    check_in(SINGLE, DOUBLE_COMPLEX, check, cases);
}

void check_also_by_type(void (*check)(int which), int cases)
{
    is_by_type = false;
    check_everywhere(check, cases);
    is_by_type = true;
    check_in(SINGLE, BFLOAT, check, cases);
    is_by_type = false;
}

double complex *in_vector(int place, int length, int increment, int index)
{
    return &model[place + (increment < 0 ? index + 1 - length : index) * increment];
}

double complex *in_matrix(int place, int leading, int row, int column)
{
    return &model[place + column * leading + row];
}

double complex in_operand(int place, int leading, cublasOperation_t op, int row, int column)
{
    if (op == CUBLAS_OP_N)
        return *in_matrix(place, leading, row, column);
    double complex value = *in_matrix(place, leading, column, row);
    return op == CUBLAS_OP_C ? conj(value) : value;
}

bool in_triangle(cublasFillMode_t fill, int row, int column)
{
    return fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column;
}

double complex *in_storage(struct storage storage, int row, int column)
{
    bool is_lower = storage.fill == CUBLAS_FILL_MODE_LOWER;
    if (!in_triangle(storage.fill, row, column))
        return NULL;
    if (storage.kind == WHOLE)
        return in_matrix(A, LDA, row, column);
    if (storage.kind == PACKED)
        return &model[A + row +
                      column * (is_lower ? 2 * storage.order - column - 1 : column + 1) / 2];
    if (abs(row - column) > BAND_WIDTH)
        return NULL;
    return in_matrix(A, LDA, (is_lower ? 0 : BAND_WIDTH) + row - column, column);
}

static double complex stored(struct storage storage, int row, int column)
{
    const double complex *element = in_storage(storage, row, column);
    return element ? *element : 0;
}

double complex in_symmetric(struct storage storage, bool is_hermitian, int row, int column)
{
    if (row == column && is_hermitian)
        return creal(stored(storage, row, column));
    if (in_triangle(storage.fill, row, column))
        return stored(storage, row, column);
    return is_hermitian ? conj(stored(storage, column, row)) : stored(storage, column, row);
}

struct triangle choose_triangle(int which, int kind, int order)
{
    struct triangle triangle = {{kind, which % 2, order}, which / 2 % 3, which / 6 % 2};
    for (int i = 0; i < order; i++)
        *in_storage(triangle.storage, i, i) = i % 2 ? -1 : 2;
    return triangle;
}

double complex in_triangular(struct triangle triangle, int row, int column)
{
    if (row == column && triangle.diagonal == CUBLAS_DIAG_UNIT)
        return 1;
    if (triangle.op == CUBLAS_OP_N)
        return stored(triangle.storage, row, column);
    double complex value = stored(triangle.storage, column, row);
    return triangle.op == CUBLAS_OP_C ? conj(value) : value;
}
