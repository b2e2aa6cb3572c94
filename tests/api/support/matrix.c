#include "matrix.h"

#include <math.h>
#include <stdlib.h>

#include "check.h"

size_t size_of(cudaDataType type)
{
    if (type == CUDA_R_16F || type == CUDA_R_16BF)
        return 2;
    if (type == CUDA_R_8I || type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2)
        return 1;
    return type == CUDA_R_64F ? 8 : 4;
}

static int fraction_bits(cudaDataType type)
{
    return type == CUDA_R_16F ? 10 : type == CUDA_R_16BF ? 7 : type == CUDA_R_8F_E4M3 ? 3 : 2;
}

static int sign_bit(cudaDataType type)
{
    return 1 << (8 * size_of(type) - 1);
}

static int exponent_bias(cudaDataType type)
{
    return (sign_bit(type) >> fraction_bits(type)) / 2 - 1;
}

static uint16_t encode_narrow(cudaDataType type, double value)
{
    if (value == 0 || isnan(value))
        return value == 0 ? 0 : sign_bit(type) - 1;
    int exponent;
    double fraction = 2 * frexp(fabs(value), &exponent) - 1;
    return (uint16_t)((value < 0 ? sign_bit(type) : 0) |
                      (exponent - 1 + exponent_bias(type)) << fraction_bits(type) |
                      (int)ldexp(fraction, fraction_bits(type)));
}

static double decode_narrow(cudaDataType type, uint16_t bits)
{
    int exponent = (bits & (sign_bit(type) - 1)) >> fraction_bits(type);
    double fraction = ldexp(bits & ((1 << fraction_bits(type)) - 1), -fraction_bits(type));
    double magnitude = exponent ? ldexp(1 + fraction, exponent - exponent_bias(type))
                                : ldexp(fraction, 1 - exponent_bias(type));
    return bits & sign_bit(type) ? -magnitude : magnitude;
}

void encode_number(cudaDataType type, double value, void *to)
{
    if (type == CUDA_R_8I)
        *(int8_t *)to = (int8_t)value;
    else if (type == CUDA_R_32I)
        *(int32_t *)to = (int32_t)value;
    else if (type == CUDA_R_32F)
        *(float *)to = (float)value;
    else if (type == CUDA_R_64F)
        *(double *)to = value;
    else if (size_of(type) == 1)
        *(uint8_t *)to = (uint8_t)encode_narrow(type, value);
    else
        *(uint16_t *)to = encode_narrow(type, value);
}

double decode_number(cudaDataType type, const void *from)
{
    if (type == CUDA_R_32I)
        return *(const int32_t *)from;
    if (type == CUDA_R_32F)
        return *(const float *)from;
    if (size_of(type) == 1)
        return type == CUDA_R_8I ? *(const int8_t *)from
                                 : decode_narrow(type, *(const uint8_t *)from);
    return type == CUDA_R_64F ? *(const double *)from
                              : decode_narrow(type, *(const uint16_t *)from);
}

static size_t count_of(const struct matrix *matrix)
{
    return matrix->stride * (size_t)matrix->batch;
}

struct matrix matrix_create(cudaDataType type, int rows, int columns, int batch, unsigned seed)
{
    struct matrix matrix = {type, rows, columns, (rows / 16 + 1) * 16, batch, 0, NULL, NULL, NULL};
    matrix.stride = (size_t)matrix.leading * (size_t)columns + 32;
    size_t count = count_of(&matrix);
    uint8_t *noise = pattern(count, seed);
    matrix.values = malloc(count * sizeof *matrix.values);
    for (size_t i = 0; i < count; i++)
        matrix.values[i] = noise[i] % 7 - 3;
    free(noise);

    matrix.device = device_alloc(count * size_of(type));
    matrix_upload(&matrix);
    void **pointers = malloc((size_t)batch * sizeof *pointers);
    for (int i = 0; i < batch; i++)
        pointers[i] = (char *)matrix.device + (size_t)i * matrix.stride * size_of(type);
    matrix.pointers = device_copy_of(pointers, (size_t)batch * sizeof *pointers);
    free(pointers);
    return matrix;
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->values);
    device_free(matrix->device);
    device_free(matrix->pointers);
}

double *matrix_at(const struct matrix *matrix, int index, int row, int column)
{
    return &matrix->values[(size_t)index * matrix->stride + column * matrix->leading + row];
}

void matrix_upload(const struct matrix *matrix)
{
    size_t count = count_of(matrix), size = size_of(matrix->type);
    char *bytes = malloc(count * size);
    for (size_t i = 0; i < count; i++)
        encode_number(matrix->type, matrix->values[i], bytes + i * size);
    device_write(matrix->device, bytes, count * size);
    free(bytes);
}

void assert_matrix_on_device(const struct matrix *matrix, double tolerance)
{
    size_t count = count_of(matrix), size = size_of(matrix->type);
    char *bytes = malloc(count * size);
    device_read(bytes, matrix->device, count * size);
    for (size_t i = 0; i < count; i++) {
        double found = decode_number(matrix->type, bytes + i * size);
        if (kernels_run() && !(fabs(found - matrix->values[i]) <= tolerance))
            fail_msg("element %zu of type %d is %g, not %g", i, matrix->type, found,
                     matrix->values[i]);
    }
    free(bytes);
}
