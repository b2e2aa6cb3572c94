#include "softgpu/ptx/types.h"

#include <string.h>

const struct type_info ptx_types[TYPE_COUNT] = {
#define X(id, name, bits, kind, element, exponent, fraction) \
    {name, bits, KIND_##kind, TYPE_##element, exponent, fraction},
    PTX_TYPES(X)
#undef X
};

/* Any value of any type, exactly: digits times two to the exponent. */
struct number {
    uint64_t digits;
    int exponent;
    bool negative, infinite, nan;
};

/* tf32 sits in the high bits of its word. */
static unsigned padding_bits(const struct type_info *info)
{
    return info->bits - 1U - info->exponent_bits - info->fraction_bits;
}

static int smallest_exponent(const struct type_info *info)
{
    return 2 - (1 << info->exponent_bits) / 2 - info->fraction_bits;
}

static struct number decode(uint64_t bits, enum type type, bool flush)
{
    const struct type_info *info = &ptx_types[type];
    if (!type_is_float(type)) {
        bits = type_extend(type, bits);
        bool negative = type_is_signed(type) && bits >> 63;
        return (struct number){.digits = negative ? -bits : bits, .negative = negative};
    }
    struct number number = {.negative = bits >> (info->bits - 1) & 1};
    bits >>= padding_bits(info);
    uint64_t fraction = low_bits(bits, info->fraction_bits);
    uint64_t field = low_bits(bits >> info->fraction_bits, info->exponent_bits);
    /* e4m3 has no infinity, and spends all but one of those codes on numbers. */
    if (field == low_bits(UINT64_MAX, info->exponent_bits) &&
        (type != TYPE_E4M3 || fraction == 7)) {
        number.nan = fraction != 0;
        number.infinite = fraction == 0;
        return number;
    }
    number.exponent = smallest_exponent(info) + (field ? (int)field - 1 : 0);
    if (field)
        number.digits = fraction | UINT64_C(1) << info->fraction_bits;
    else if (!flush)
        number.digits = fraction;
    return number;
}

/* The number's magnitude in units of two to the exponent, which is above the number's own. */
static uint64_t round_to(struct number number, int exponent, enum rounding rounding)
{
    unsigned shift = (unsigned)min_u64(exponent - number.exponent, 65);
    uint64_t kept = shift < 64 ? number.digits >> shift : 0;
    bool half = shift - 1 < 64 && (number.digits >> (shift - 1) & 1);
    bool sticky = low_bits(number.digits, shift - 1) != 0;
    switch (rounding) {
    case ROUND_NEAREST:
        return kept + (half && (sticky || (kept & 1)));
    case ROUND_AWAY:
        return kept + half;
    case ROUND_ZERO:
        return kept;
    default:
        return kept + ((half || sticky) && number.negative == (rounding == ROUND_DOWN));
    }
}

/* The exponent of the least power of two above the magnitude, which is not zero. */
static int magnitude(struct number number)
{
    return number.exponent + 64 - __builtin_clzll(number.digits);
}

static uint64_t encode_integer(struct number number, union options options)
{
    unsigned bits = type_bits(options.type);
    bool is_signed = type_is_signed(options.type);
    if (number.nan)
        return options.source == TYPE_F64 || bits == 64 ? UINT64_C(1) << ((bits - 1) % 64) : 0;
    uint64_t limit = low_bits(UINT64_MAX, bits - is_signed);
    if (number.negative)
        limit = is_signed ? limit + 1 : 0;
    uint64_t value = 0;
    if (number.infinite || (number.digits && magnitude(number) > 64))
        value = limit;
    else if (number.digits)
        value = min_u64(number.digits << number.exponent, limit);
    return number.negative ? -value : value;
}

/* The exponent and fraction fields of a finite number, which may lie past the largest. */
static uint64_t encode_magnitude(struct number number, union options options)
{
    const struct type_info *info = &ptx_types[options.type];
    if (!number.digits)
        return 0;
    int least = smallest_exponent(info), unit = magnitude(number) - 1 - info->fraction_bits;
    if (unit < least)
        unit = least;
    uint64_t digits = unit > number.exponent ? round_to(number, unit, options.rounding)
                                             : number.digits << (number.exponent - unit);
    uint64_t code = ((uint64_t)(unit - least) << info->fraction_bits) + digits;
    return options.flush && !(code >> info->fraction_bits) ? 0 : code;
}

static uint64_t encode_float(struct number number, union options options)
{
    const struct type_info *info = &ptx_types[options.type];
    unsigned width = info->exponent_bits + info->fraction_bits;
    if (options.saturate && (number.nan || number.negative))
        return 0;
    if (number.nan)
        return low_bits(UINT64_MAX, width) << padding_bits(info);
    if (options.relu && number.negative)
        return 0;
    if (options.saturate && (number.infinite || (number.digits && magnitude(number) > 0)))
        number = (struct number){.digits = 1};

    uint64_t infinity = low_bits(UINT64_MAX, info->exponent_bits) << info->fraction_bits;
    if (options.type == TYPE_E4M3)
        infinity = 0x7f;
    bool inward = options.rounding == ROUND_ZERO ||
                  options.rounding == (number.negative ? ROUND_UP : ROUND_DOWN);
    uint64_t code = number.infinite ? infinity : encode_magnitude(number, options);
    if (code >= infinity)
        code = infinity - (options.finite || (inward && !number.infinite));
    return (code | (uint64_t)number.negative << width) << padding_bits(info);
}

uint64_t ptx_convert(uint64_t bits, union options options)
{
    struct number number =
        decode(bits, options.source, options.flush && options.source == TYPE_F32);
    bool to_float = type_is_float(options.type);
    if ((options.integral || !to_float) && number.exponent < 0) {
        number.digits = round_to(number, 0, options.rounding);
        number.exponent = 0;
    }
    options.flush &= options.type == TYPE_F32;
    return to_float ? encode_float(number, options) : encode_integer(number, options);
}

/* A normal f32 and the same f64 differ by this in their exponent fields. */
#define REBIAS ((uint64_t)(1023 - 127) << 52)

double ptx_to_double(uint64_t bits, enum type type, bool flush)
{
    if (type == TYPE_F32 && (bits >> 23 & 0xff) - 1 < 0xfe)
        bits = (bits >> 31 & 1) << 63 | (((bits & INT32_MAX) << 29) + REBIAS);
    else if (type != TYPE_F64 || flush)
        bits = encode_float(decode(bits, type, flush), (union options){.type = TYPE_F64});
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

uint64_t ptx_from_double(double value, union options options)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    /* The common case: to the nearest normal f32, or up into infinity. */
    uint64_t size = (bits & INT64_MAX) - REBIAS;
    if (options.type == TYPE_F32 && options.rounding == ROUND_NEAREST && !options.saturate &&
        !options.relu && !options.finite && (size >> 52) - 1 < 0xfe)
        return bits >> 63 << 31 | (size + 0xfffffff + (size >> 29 & 1)) >> 29;
    return encode_float(decode(bits, TYPE_F64, false), options);
}
