#include "softgpu/cublas/element.h"

#include <math.h>
#include <string.h>

#include "base/util.h"

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Selects with masks, so that a loop over it is vectorised. */
static inline float half_to_float(uint16_t half)
{
    int32_t magnitude = half & 0x7fff;
    uint32_t is_subnormal = -(uint32_t)(magnitude < 0x400);
    uint32_t is_special = -(uint32_t)(magnitude >= 0x7c00);
    uint32_t subnormal = bits_of((float)magnitude * 0x1p-24f);
    uint32_t normal = (((uint32_t)magnitude << 13) + (112u << 23)) | (is_special & 0x7f800000);
    return float_of((uint32_t)(half & 0x8000) << 16 | (subnormal & is_subnormal) |
                    (normal & ~is_subnormal));
}

static uint32_t shift_to_nearest_even(uint32_t bits, unsigned shift)
{
    return (bits + (1u << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static uint16_t float_to_half(float value)
{
    uint32_t sign = (bits_of(value) >> 16) & 0x8000;
    float magnitude = fabsf(value);
    if (isnan(value))
        return 0x7fff;
    if (magnitude >= 65520.0f)
        return (uint16_t)(sign | 0x7c00);
    /* Floats just above one half are 2^-24 apart, as subnormal halves are, so the sum rounds. */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (bits_of(magnitude + 0.5f) - bits_of(0.5f)));
    return (uint16_t)(sign | shift_to_nearest_even(bits_of(magnitude) - (112u << 23), 13));
}

static double load_half(const void *from)
{
    return half_to_float(*(const uint16_t *)from);
}

static void store_half(void *to, double value)
{
    *(uint16_t *)to = float_to_half((float)value);
}

static void widen_half(float *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = half_to_float(((const uint16_t *)from)[i]);
}

static double load_bfloat(const void *from)
{
    return float_of((uint32_t)(*(const uint16_t *)from) << 16);
}

static void store_bfloat(void *to, double value)
{
    *(uint16_t *)to =
        isnan(value) ? 0x7fff : (uint16_t)shift_to_nearest_even(bits_of((float)value), 16);
}

static void widen_bfloat(float *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = float_of((uint32_t)((const uint16_t *)from)[i] << 16);
}

static double load_float(const void *from)
{
    return *(const float *)from;
}

static void store_float(void *to, double value)
{
    *(float *)to = (float)value;
}

static double load_double(const void *from)
{
    return *(const double *)from;
}

static void store_double(void *to, double value)
{
    *(double *)to = value;
}

static double load_int8(const void *from)
{
    return *(const int8_t *)from;
}

static void widen_int8(float *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = ((const int8_t *)from)[i];
}

static double load_int32(const void *from)
{
    return *(const int32_t *)from;
}

static void store_int32(void *to, double value)
{
    *(uint32_t *)to = (uint32_t)(int64_t)fmod(value, 0x1p32);
}

/* Only places in a vector have this format, so a double holds them. */
static double load_int64(const void *from)
{
    return (double)*(const int64_t *)from;
}

static void store_int64(void *to, double value)
{
    *(int64_t *)to = (int64_t)value;
}

const struct element *element_find(cudaDataType type)
{
    static const struct element elements[] = {
        {CUDA_R_16F, false, 2, load_half, store_half, widen_half},
        {CUDA_R_16BF, false, 2, load_bfloat, store_bfloat, widen_bfloat},
        {CUDA_R_32F, false, 4, load_float, store_float, NULL},
        {CUDA_R_64F, false, 8, load_double, store_double, NULL},
        {CUDA_R_8I, false, 1, load_int8, NULL, widen_int8},
        {CUDA_R_32I, false, 4, load_int32, store_int32, NULL},
        {CUDA_R_64I, false, 8, load_int64, store_int64, NULL},
        {CUDA_C_8I, true, 2, load_int8, NULL, NULL},
        {CUDA_C_32F, true, 8, load_float, store_float, NULL},
        {CUDA_C_64F, true, 16, load_double, store_double, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        if (elements[i].type == type)
            return &elements[i];
    return NULL;
}

double complex element_get(const struct element *element, const void *from)
{
    const uint8_t *second = (const uint8_t *)from + element->size / 2;
    return __builtin_complex(element->load(from), element->is_complex ? element->load(second) : 0);
}

void element_put(const struct element *element, void *to, double complex value)
{
    element->store(to, creal(value));
    if (element->is_complex)
        element->store((uint8_t *)to + element->size / 2, cimag(value));
}
