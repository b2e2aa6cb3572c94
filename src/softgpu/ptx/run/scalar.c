/* The rarer arithmetic, written for one lane. Integer sources arrive extended to 64 bits. */
#include <math.h>

#include "softgpu/ptx/run/machine.h"

#define SCALAR(name) static uint64_t name(uint64_t a, uint64_t b, uint64_t c, union options options)

/* PTX leaves division by zero to the machine. Here the quotient is all ones. */
SCALAR(divide)
{
    if (!b)
        return UINT64_MAX;
    /* Far faster on many CPUs, and most indexes are small. */
    if (!((a | b) >> 32))
        return (uint32_t)a / (uint32_t)b;
    if (!type_is_signed(options.type))
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

SCALAR(remainder_of)
{
    return a - divide(a, b, c, options) * b;
}

SCALAR(multiply_high)
{
    if (type_is_signed(options.type))
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64);
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

SCALAR(count_ones)
{
    return __builtin_popcountll(a);
}

SCALAR(find_highest)
{
    if (type_is_signed(options.type) && a >> 63)
        a = ~a;
    if (!a)
        return UINT32_MAX;
    unsigned place = 63 - __builtin_clzll(a);
    return options.detail ? type_bits(options.type) - 1 - place : place;
}

SCALAR(find_nth)
{
    int64_t offset = (int32_t)c, step = offset < 0 ? -1 : 1, left = offset * step;
    if (!offset)
        return b < 32 && (a >> b & 1) ? b : UINT32_MAX;
    for (uint64_t place = b; place < 32; place += step)
        if ((a >> place & 1) && --left == 0)
            return place;
    return UINT32_MAX;
}

SCALAR(reverse)
{
    uint64_t reversed = 0;
    for (unsigned i = 0; i < type_bits(options.type); i++)
        reversed = reversed << 1 | (a >> i & 1);
    return reversed;
}

SCALAR(extract)
{
    unsigned start = b & 0xff, length = c & 0xff;
    if (!length)
        return 0;
    if (!type_is_signed(options.type))
        return start < 64 ? low_bits(a >> start, length) : 0;
    uint64_t field = (uint64_t)((int64_t)a >> min_u64(start, 63)),
             sign = UINT64_C(1) << min_u64(length - 1, 63);
    return (low_bits(field, length) ^ sign) - sign;
}

SCALAR(permute_mode)
{
    static const uint16_t selectors[6][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    return selectors[options.detail][a & 3];
}

SCALAR(convert)
{
    return ptx_convert(a, options);
}

static double number(uint64_t bits, union options options)
{
    return ptx_to_double(bits, options.type, options.flush);
}

/* Rounds to odd, so that rounding again to a narrower type is as good as rounding once. */
static double sum_for_narrowing(double a, double b)
{
    double sum = a + b, b_part = sum - a, lost = (a - (sum - b_part)) + (b - b_part);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (!isfinite(sum) || lost == 0 || (bits & 1))
        return sum;
    return nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
}

SCALAR(fused_multiply_add)
{
    double x = number(a, options), y = number(b, options), z = number(c, options);
    return ptx_from_double(options.type == TYPE_F64 ? fma(x, y, z) : sum_for_narrowing(x * y, z),
                           options);
}

SCALAR(divide_floats)
{
    return ptx_from_double(number(a, options) / number(b, options), options);
}

SCALAR(extreme)
{
    double x = number(a, options), y = number(b, options);
    if (isnan(x) || isnan(y))
        return ptx_from_double(options.keep_nan ? NAN : isnan(x) ? y : x, options);
    bool less = x < y || (x == y && signbit(x));
    return ptx_from_double(less == (bool)options.detail ? y : x, options);
}

SCALAR(compare)
{
    double x = number(a, options), y = number(b, options);
    enum relation relation = x < y    ? RELATION_LESS
                             : x == y ? RELATION_EQUAL
                             : x > y  ? RELATION_GREATER
                                      : RELATION_UNORDERED;
    return options.detail & relation ? UINT32_MAX : 0;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double reciprocal_root(double x)
{
    return 1 / sqrt(x);
}

SCALAR(function)
{
    static double (*const functions[])(double) = {
        [FUNCTION_RCP] = reciprocal, [FUNCTION_SQRT] = sqrt, [FUNCTION_RSQRT] = reciprocal_root,
        [FUNCTION_SIN] = sin,        [FUNCTION_COS] = cos,   [FUNCTION_LG2] = log2,
        [FUNCTION_EX2] = exp2,       [FUNCTION_TANH] = tanh,
    };
    return ptx_from_double(functions[options.detail](number(a, options)), options);
}

static uint64_t combine_floats(uint64_t old, uint64_t b, union options options)
{
    if (type_is_pair(options.type))
        options.type = ptx_types[options.type].element;
    unsigned how = options.detail;
    options.detail = how == COMBINE_MAX;
    if (how != COMBINE_ADD)
        return extreme(old, b, 0, options);
    return fused_multiply_add(old, ptx_from_double(1, options), b, options);
}

/*
 * From its lowest bit, an mbarrier holds the arrivals pending, those expected in each phase, the
 * bytes pending, and the phase. The change is arrivals in its low word and bytes in its high one.
 */
static uint64_t update_barrier(uint64_t old, uint64_t change, uint64_t leavers)
{
    const unsigned field = BARRIER_FIELD_BITS;
    uint64_t pending = low_bits(old - change, field),
             expected = low_bits((old >> field) - leavers, field);
    uint64_t bytes = low_bits((old >> 2 * field) + (change >> 32), 63 - 2 * field);
    bool complete = !pending && !bytes;
    return (complete ? expected : pending) | expected << field | bytes << 2 * field |
           (old >> 63 ^ complete) << 63;
}

uint64_t scalar_combine(uint64_t old, uint64_t b, uint64_t c, union options options)
{
    if (options.detail == COMBINE_BARRIER)
        return update_barrier(old, b, c);
    if (type_is_float(options.type)) {
        uint64_t high =
            type_is_pair(options.type) ? combine_floats(old >> 16, b >> 16, options) : 0;
        return combine_floats(old, b, options) | high << 16;
    }
    old = type_extend(options.type, old);
    b = type_extend(options.type, b);
    bool less = type_is_signed(options.type) ? (int64_t)old < (int64_t)b : old < b;
    const uint64_t outcomes[] = {
        [COMBINE_ADD] = old + b,
        [COMBINE_MIN] = less ? old : b,
        [COMBINE_MAX] = less ? b : old,
        [COMBINE_AND] = old & b,
        [COMBINE_OR] = old | b,
        [COMBINE_XOR] = old ^ b,
        [COMBINE_INC] = less ? old + 1 : 0,
        [COMBINE_DEC] = old == 0 || old > b ? b : old - 1,
        [COMBINE_EXCHANGE] = b,
        [COMBINE_SWAP_IF_EQUAL] = old == b ? c : old,
    };
    return outcomes[options.detail];
}

static uint64_t (*const scalars[SCALAR_COUNT])(uint64_t, uint64_t, uint64_t, union options) = {
    [SCALAR_DIVIDE] = divide,
    [SCALAR_REMAINDER] = remainder_of,
    [SCALAR_MUL_HIGH] = multiply_high,
    [SCALAR_COUNT_ONES] = count_ones,
    [SCALAR_FIND_HIGHEST] = find_highest,
    [SCALAR_FIND_NTH] = find_nth,
    [SCALAR_REVERSE] = reverse,
    [SCALAR_EXTRACT] = extract,
    [SCALAR_PERMUTE_MODE] = permute_mode,
    [SCALAR_CONVERT] = convert,
    [SCALAR_FMA] = fused_multiply_add,
    [SCALAR_FDIV] = divide_floats,
    [SCALAR_FMINMAX] = extreme,
    [SCALAR_FCOMPARE] = compare,
    [SCALAR_FUNCTION] = function,
};

uint64_t scalar_of_lane(const struct op *op, const uint8_t *rows, unsigned lane)
{
    return scalars[op->variant](lane_pair(ROW(2), ROW(3), lane), lane_pair(ROW(4), ROW(5), lane),
                                lane_pair(ROW(6), ROW(7), lane),
                                (union options){.word = op->immediate});
}

const struct op *scalar_by_lane(const struct op *op, uint8_t *rows, struct warp *warp)
{
    uint64_t a = 0, b = 0, c = 0, value = 0;
    bool known = false;
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t x = lane_pair(ROW(2), ROW(3), lane), y = lane_pair(ROW(4), ROW(5), lane),
                 z = lane_pair(ROW(6), ROW(7), lane);
        /* Neighbouring lanes often ask the same question. */
        if (!known || x != a || y != b || z != c)
            value = scalars[op->variant](x, y, z, (union options){.word = op->immediate});
        known = true;
        a = x;
        b = y;
        c = z;
        ROW(0)[lane] = (uint32_t)value;
        ROW(1)[lane] = (uint32_t)(value >> 32);
    }
    return NEXT;
}
