/* Floating-point arithmetic. f32 and common f16 work is vector code; the rest goes lane by lane. */
#include "softgpu/ptx/lower/lower.h"

#define FLOATS "f16 f16x2 bf16 bf16x2 f32 f64"
#define F32_ONE UINT32_C(0x3f800000)

static union options take_options(struct lowering *l, const char *types)
{
    int rounding = take_one_of(l, "rn rm rp rz");
    union options options = {.type = need_type(l, 0, types),
                             .rounding = rounding < 0 ? ROUND_NEAREST : rounding};
    options.flush = take(l, "ftz");
    return options;
}

static uint32_t single(struct lowering *l, enum code code, union options options, unsigned sources,
                       const uint32_t *values)
{
    uint32_t value = emit_word(l, code, 0, sources, values);
    last_emitted(l)->mode = (options.flush ? MODE_FLUSH : MODE_EXACT) + options.rounding;
    return value;
}

/* Applies a scalar function to a value, or to each half of a pair. */
static struct value each_element(struct lowering *l, enum scalar function, union options options,
                                 unsigned sources, const struct value *values)
{
    if (!type_is_pair(options.type))
        return scalar(l, function, options, sources, values);
    options.type = ptx_types[options.type].element;
    uint32_t halves[2];
    for (unsigned half = 0; half < 2; half++) {
        struct value parts[3];
        for (unsigned i = 0; i < sources; i++)
            parts[i] = word(extract_field(l, values[i].low, 16 * half, 16, false));
        halves[half] = scalar(l, function, options, sources, parts).low;
    }
    return word(binary(l, OP_PACK, halves[0], halves[1]));
}

static uint64_t in_each_element(enum type type, double number)
{
    uint64_t bits = ptx_from_double(number, (union options){.type = ptx_types[type].element});
    return type_is_pair(type) ? bits * 0x10001 : bits;
}

static struct value bitwise(struct lowering *l, enum code code, struct value a, uint64_t bits)
{
    return (struct value){with_constant(l, code, a.low, (uint32_t)bits),
                          with_constant(l, code, a.high, (uint32_t)(bits >> 32))};
}

/* A sum or product is a fused multiply-add with a neutral third source. */
static struct value as_fused(struct lowering *l, enum code code, union options options,
                             struct value a, struct value b, struct value c)
{
    if (code == OP_FMUL) {
        c = constant64(l,
                       in_each_element(options.type, options.rounding == ROUND_DOWN ? 0.0 : -0.0));
    } else if (code != OP_FMA) {
        c = a;
        a = constant64(l, in_each_element(options.type, code == OP_FSUB ? -1 : 1));
    }
    return each_element(l, SCALAR_FMA, options, WIDE_VALUES(a, b, c));
}

static uint32_t single_arithmetic(struct lowering *l, enum code code, union options options,
                                  uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t value = single(l, code, options, code == OP_FMA ? 3 : 2, (uint32_t[]){a, b, c});
    return options.saturate ? with_constant(l, OP_FMIN, binary(l, OP_FMAX, value, 0), F32_ONE)
                            : value;
}

static void lower_arithmetic(struct lowering *l, int code)
{
    union options options = take_options(l, FLOATS " f32x2");
    enum type type = options.type;
    options.saturate = take(l, "sat");
    options.relu = ptx_types[type].element != TYPE_F32 && take(l, "relu");
    need_operands(l, code == OP_FMA ? 4 : 3);
    struct value a = source(l, 1, type), b = source(l, 2, type),
                 c = code == OP_FMA ? source(l, 3, type) : word(0);
    bool plain = options.word == (union options){.type = type}.word;
    if (ptx_types[type].element == TYPE_F32) {
        struct value value = word(single_arithmetic(l, code, options, a.low, b.low, c.low));
        if (type == TYPE_F32X2)
            value.high = single_arithmetic(l, code, options, a.high, b.high, c.high);
        result(l, type, value);
    } else if (ptx_types[type].element == TYPE_F16 && plain && code != OP_FMA) {
        result(l, type, word(binary(l, OP_HADD2 + (code - OP_FADD), a.low, b.low)));
    } else {
        result(l, type, as_fused(l, code, options, a, b, c));
    }
}

static void lower_divide(struct lowering *l, int unused)
{
    bool approximate = take_one_of(l, "full approx") == 1;
    union options options = take_options(l, "f32 f64");
    need_operands(l, 3);
    struct value a = source(l, 1, options.type), b = source(l, 2, options.type);
    if (options.type == TYPE_F64) {
        result(l, TYPE_F64, scalar(l, SCALAR_FDIV, options, WIDE_VALUES(a, b)));
        return;
    }
    if (approximate) {
        /* div.approx takes a divisor past 2^126 for an infinity. */
        uint32_t size =
            with_constant(l, OP_SUB, with_constant(l, OP_AND, b.low, INT32_MAX), 0x7e800001);
        uint32_t huge =
            with_constant(l, OP_AND, with_constant(l, OP_LESS_U, size, 0xffffff), INT32_MAX);
        b.low = emit_word(l, OP_SELECT, 0, VALUES(constant(l, 0x7f800000), b.low, huge));
    }
    result(l, TYPE_F32, word(single(l, OP_FDIV, options, VALUES(a.low, b.low))));
}

static void lower_function(struct lowering *l, int function)
{
    take(l, "approx");
    union options options =
        take_options(l, function <= FUNCTION_RSQRT ? "f32 f64" : "f16 f16x2 bf16 bf16x2 f32");
    options.detail = function;
    need_operands(l, 2);
    struct value a = source(l, 1, options.type), value;
    if (options.type == TYPE_F32 && function == FUNCTION_RCP)
        value = word(single(l, OP_FDIV, options, VALUES(constant(l, F32_ONE), a.low)));
    else if (options.type == TYPE_F32 && (function == FUNCTION_SQRT || function == FUNCTION_EX2))
        value = word(
            single(l, function == FUNCTION_SQRT ? OP_FSQRT : OP_FEXP2, options, VALUES(a.low)));
    else
        value = each_element(l, SCALAR_FUNCTION, options, WIDE_VALUES(a));
    result(l, options.type, value);
}

static void lower_sign(struct lowering *l, int absolute)
{
    union options options = take_options(l, FLOATS);
    need_operands(l, 2);
    struct value a = source(l, 1, options.type);
    if (options.flush && options.type == TYPE_F32)
        a.low = emit_word(l, OP_FLUSH, 0, VALUES(a.low));
    else if (options.flush)
        a = as_fused(l, OP_FMUL, options, a, constant64(l, in_each_element(options.type, 1)),
                     word(0));
    uint64_t sign = in_each_element(options.type, -0.0);
    result(l, options.type, bitwise(l, absolute ? OP_AND : OP_XOR, a, absolute ? ~sign : sign));
}

static void lower_copy_sign(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, "f32 f64");
    need_operands(l, 3);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    struct value merged = select_value(l, constant(l, UINT32_C(1) << 31), a, b);
    result(l, type, (struct value){type == TYPE_F32 ? merged.low : b.low, merged.high});
}

static struct value extreme(struct lowering *l, union options options, struct value a,
                            struct value b)
{
    if (options.type != TYPE_F32 || options.keep_nan)
        return each_element(l, SCALAR_FMINMAX, options, WIDE_VALUES(a, b));
    uint32_t value = binary(l, options.detail ? OP_FMAX : OP_FMIN, a.low, b.low);
    return word(options.flush ? emit_word(l, OP_FLUSH, 0, VALUES(value)) : value);
}

static void lower_extreme(struct lowering *l, int greatest)
{
    union options options = take_options(l, FLOATS);
    options.keep_nan = take(l, "NaN");
    options.detail = greatest;
    bool has_third = options.type == TYPE_F32 && l->statement.operand_count == 4;
    bool absolute = has_third && take(l, "abs");
    need_operands(l, 3 + has_third);
    struct value best = {0};
    for (unsigned i = 1; i < 3U + has_third; i++) {
        struct value next = source(l, i, options.type);
        if (absolute)
            next.low = with_constant(l, OP_AND, next.low, INT32_MAX);
        best = i == 1 ? next : extreme(l, options, best, next);
    }
    result(l, options.type, best);
}

static void lower_test(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, "f32 f64"), bits_type = type == TYPE_F32 ? TYPE_U32 : TYPE_U64;
    need_operands(l, 2);
    uint64_t sign = in_each_element(type, -0.0), normal = UINT64_C(1)
                                                          << ptx_types[type].fraction_bits;
    uint64_t infinity = sign - normal;
    const uint64_t ranges[][2] = {{0, infinity},        {infinity, infinity + 1}, {0, infinity + 1},
                                  {infinity + 1, sign}, {normal, infinity},       {1, normal}};
    const uint64_t *range =
        ranges[need_one_of(l, "finite infinite number notanumber normal subnormal")];
    struct value size = bitwise(l, OP_AND, source(l, 1, type), sign - 1);
    struct value offset = binary64(l, OP_SUB64, size, constant64(l, range[0]));
    uint32_t inside =
        compare_integers(l, RELATION_LESS, bits_type, offset, constant64(l, range[1] - range[0]));
    /* PTX counts zeros as normal. */
    if (range[0] == normal)
        inside =
            binary(l, OP_OR, inside, compare_integers(l, RELATION_EQUAL, bits_type, size, word(0)));
    result(l, TYPE_PRED, word(inside));
}

const struct opcode float_opcodes[] = {
    {"add", lower_arithmetic, OP_FADD},
    {"sub", lower_arithmetic, OP_FSUB},
    {"mul", lower_arithmetic, OP_FMUL},
    {"fma", lower_arithmetic, OP_FMA},
    {"mad", lower_arithmetic, OP_FMA},
    {"div", lower_divide, 0},
    {"rcp", lower_function, FUNCTION_RCP},
    {"sqrt", lower_function, FUNCTION_SQRT},
    {"rsqrt", lower_function, FUNCTION_RSQRT},
    {"sin", lower_function, FUNCTION_SIN},
    {"cos", lower_function, FUNCTION_COS},
    {"lg2", lower_function, FUNCTION_LG2},
    {"ex2", lower_function, FUNCTION_EX2},
    {"tanh", lower_function, FUNCTION_TANH},
    {"neg", lower_sign, false},
    {"abs", lower_sign, true},
    {"copysign", lower_copy_sign, 0},
    {"min", lower_extreme, false},
    {"max", lower_extreme, true},
    {"testp", lower_test, 0},
    {0},
};
