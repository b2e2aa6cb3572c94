#include "blas_model.h"

#include <stdlib.h>
#include <string.h>

double complex model[RUN_LENGTH];
cublasHandle_t blas;
enum precision precision;

static bool scalars_on_device, as_graph, waits_for_result;
static char *run, *device_result;
static void **pointers;
static double complex host_run[RUN_LENGTH], host_result; /* as the device has them */

static double complex complex_of(double real, double imaginary)
{
    return real + imaginary * I;
}

static bool is_complex(void)
{
    return precision >= SINGLE_COMPLEX;
}

static bool is_single(void)
{
    return precision == SINGLE || precision == SINGLE_COMPLEX;
}

static size_t element_size(void)
{
    return (is_single() ? sizeof(float) : sizeof(double)) << is_complex();
}

static double read_part(const void *parts, size_t index)
{
    float narrow;
    double wide;
    if (is_single())
        return memcpy(&narrow, (const char *)parts + index * sizeof narrow, sizeof narrow), narrow;
    return memcpy(&wide, (const char *)parts + index * sizeof wide, sizeof wide), wide;
}

static double complex read_element(const void *from, size_t index)
{
    return is_complex() ? complex_of(read_part(from, 2 * index), read_part(from, 2 * index + 1))
                        : read_part(from, index);
}

/* A real number is the first half of a complex one. */
static void write_element(size_t index, double complex value)
{
    float complex narrow = (float complex)value;
    memcpy((char *)host_run + index * element_size(), is_single() ? (void *)&narrow : &value,
           element_size());
}

int open_model(void **state)
{
    set_up(state);
    assert_ok(cublasCreate(&blas));
    assert_ok(cublasSetStream(blas, stream));
    run = device_alloc(sizeof host_run);
    device_result = device_alloc(sizeof host_result);
    pointers = device_alloc(sizeof(void *[3][BATCH]));
    return 0;
}

int close_model(void **state)
{
    assert_ok(cublasDestroy(blas));
    device_free(run);
    device_free(device_result);
    device_free(pointers);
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

int whole_result(void)
{
    int value;
    memcpy(&value, result_of_size(sizeof value), sizeof value);
    return value;
}

double real_result(void)
{
    return read_part(result_of_size(element_size() >> is_complex()), 0);
}

double complex element_result(void)
{
    return read_element(result_of_size(element_size()), 0);
}

static void assert_model_on_device(int which)
{
    device_read(host_run, run, RUN_LENGTH * element_size());
    for (size_t i = 0; i < RUN_LENGTH; i++) {
        double complex found = read_element(host_run, i);
        if (kernels_run() && !(cabs(found - model[i]) <= 1e-3))
            fail_msg("case %d, precision %d: element %zu is %g%+gi, not %g%+gi", which, precision,
                     i, creal(found), cimag(found), creal(model[i]), cimag(model[i]));
    }
}

void check_everywhere(void (*check)(int which), int cases)
{
    for (precision = SINGLE; precision <= DOUBLE_COMPLEX; precision++) {
        write_pointers();
        for (int i = 0; i < 4 * cases; i++) {
            scalars_on_device = i & 1;
            as_graph = i & 2;
            waits_for_result = false;
            assert_ok(cublasSetPointerMode(blas, scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE
                                                                   : CUBLAS_POINTER_MODE_HOST));
            fill_model((unsigned)i);
            check(i / 4);
            assert_model_on_device(i / 4);
        }
    }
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

double complex in_symmetric(cublasFillMode_t fill, int row, int column)
{
    return in_operand(A, LDA, in_triangle(fill, row, column) ? CUBLAS_OP_N : CUBLAS_OP_T, row,
                      column);
}

struct triangle choose_triangle(int which)
{
    for (int i = 0; i < LDA; i++)
        *in_matrix(A, LDA, i, i) = i % 2 ? -1 : 2;
    return (struct triangle){which % 2, which / 2 % 3, which / 6 % 2};
}

double complex in_triangular(struct triangle triangle, int row, int column)
{
    if (row == column && triangle.diagonal == CUBLAS_DIAG_UNIT)
        return 1;
    bool is_stored = triangle.op == CUBLAS_OP_N ? in_triangle(triangle.fill, row, column)
                                                : in_triangle(triangle.fill, column, row);
    return is_stored ? in_operand(A, LDA, triangle.op, row, column) : 0;
}
