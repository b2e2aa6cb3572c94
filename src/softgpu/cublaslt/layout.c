#include "softgpu/cublaslt/layout.h"

#include <limits.h>
#include <math.h>

struct small_float {
    int fraction_bits, bias;
    uint8_t largest; /* the codes above it are not finite */
    bool has_infinity;
};

static const struct small_float e4m3 = {3, 7, 0x7e, false}, e5m2 = {2, 15, 0x7b, true};

static float decode(const struct small_float *format, uint8_t code)
{
    int bits = format->fraction_bits, magnitude = code & 0x7f, exponent = magnitude >> bits;
    int fraction = (magnitude & ((1 << bits) - 1)) | (exponent ? 1 << bits : 0);
    float value = ldexpf((float)fraction, (exponent ? exponent : 1) - format->bias - bits);
    if (magnitude > format->largest)
        value = format->has_infinity && magnitude == format->largest + 1 ? INFINITY : NAN;
    return code & 0x80 ? -value : value;
}

static uint8_t encode(const struct small_float *format, double value)
{
    if (isnan(value))
        return 0x7f;
    double magnitude = fmin(fabs(value), decode(format, format->largest));
    int least = 1 - format->bias, exponent = ilogb(fmax(magnitude, ldexp(1, least)));
    /* A fraction that rounds up to the next power of two carries into the exponent. */
    int steps = (int)rint(ldexp(magnitude, format->fraction_bits - exponent));
    return (uint8_t)((signbit(value) ? 0x80 : 0) |
                     (((exponent - least) << format->fraction_bits) + steps));
}

static double load_e4m3(const void *from)
{
    return decode(&e4m3, *(const uint8_t *)from);
}

static void store_e4m3(void *to, double value)
{
    *(uint8_t *)to = encode(&e4m3, value);
}

static void widen_e4m3(float *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = decode(&e4m3, ((const uint8_t *)from)[i]);
}

static double load_e5m2(const void *from)
{
    return decode(&e5m2, *(const uint8_t *)from);
}

static void store_e5m2(void *to, double value)
{
    *(uint8_t *)to = encode(&e5m2, value);
}

static void widen_e5m2(float *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = decode(&e5m2, ((const uint8_t *)from)[i]);
}

static double load_byte(const void *from)
{
    return *(const int8_t *)from;
}

static void store_byte(void *to, double value)
{
    *(int8_t *)to = isnan(value) ? 0 : (int8_t)rint(fmin(fmax(value, INT8_MIN), INT8_MAX));
}

static void widen_bytes(float *to, const void *from, size_t count)
{
    element_find(CUDA_R_8I)->widen(to, from, count);
}

const struct element *format_find(int32_t type)
{
    static const struct element elements[] = {
        {CUDA_R_8F_E4M3, false, 1, load_e4m3, store_e4m3, widen_e4m3},
        {CUDA_R_8F_E5M2, false, 1, load_e5m2, store_e5m2, widen_e5m2},
        {CUDA_R_8I, false, 1, load_byte, store_byte, widen_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        if ((int32_t)elements[i].type == type)
            return &elements[i];
    return element_find(type);
}

static struct span one_line(const struct lt_layout *layout)
{
    struct lt_layout first = *layout;
    first.leading = 0;
    return lt_matrix_elements(&first);
}

static uint64_t line_count(const struct lt_layout *layout)
{
    if (!is_plain_order(layout))
        return (uint64_t)lt_groups(layout->columns, 32);
    return layout->order == CUBLASLT_ORDER_COL ? layout->columns : layout->rows;
}

bool layout_is_small(const struct lt_layout *layout)
{
    return layout->rows <= INT_MAX && layout->columns <= INT_MAX && layout->leading >= 0 &&
           layout->leading <= INT_MAX && one_line(layout).end <= INT_MAX;
}

bool layout_is_spread(const struct lt_layout *layout)
{
    return line_count(layout) <= 1 || layout->leading >= one_line(layout).end;
}

struct matrices layout_matrices(const struct lt_layout *layout, const void *address)
{
    int length = (int)one_line(layout).end, count = (int)line_count(layout);
    return (struct matrices){.element = format_find(layout->type),
                             .address = (uintptr_t)address,
                             .indirect = layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY,
                             .stride = layout->stride,
                             .rows = length,
                             .columns = count,
                             /* OpenBLAS wants a whole step even after the only column. */
                             .leading = count > 1 ? (int)layout->leading : length};
}

size_t layout_place(const struct lt_layout *layout, size_t row, size_t column)
{
    size_t leading = (size_t)layout->leading;
    if (is_plain_order(layout))
        return layout->order == CUBLASLT_ORDER_COL ? column * leading + row
                                                   : row * leading + column;
    if (layout->order == CUBLASLT_ORDER_COL32_2R_4R4)
        row = row / 32 * 32 + row % 8 / 2 * 8 + row % 32 / 8 * 2 + row % 2;
    return column / 32 * leading + row * 32 + column % 32;
}
