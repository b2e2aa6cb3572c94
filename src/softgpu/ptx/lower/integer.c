/* Integer arithmetic. Sources arrive extended to 64 bits, and unused high words are dropped later.
 */
#include "softgpu/ptx/lower/lower.h"

#define INTEGERS "u16 u32 u64 s16 s32 s64"

enum {
    SUBTRACT = 1,
    CARRY_IN = 2,
    ADDEND = 4,
    NARROW_FACTORS = 8
};
enum part {
    PART_LOW,
    PART_HIGH,
    PART_WIDE
};

static struct value add(struct lowering *l, enum type type, bool subtract, struct value a,
                        struct value b)
{
    if (type_bits(type) == 64)
        return binary64(l, subtract ? OP_SUB64 : OP_ADD64, a, b);
    return word(binary(l, subtract ? OP_SUB : OP_ADD, a.low, b.low));
}

static struct value add_saturating(struct lowering *l, bool subtract, struct value a,
                                   struct value b)
{
    need_type(l, 0, "s32");
    struct value sum = add(l, TYPE_S64, subtract, extend(l, a, TYPE_S32), extend(l, b, TYPE_S32));
    return scalar(l, SCALAR_CONVERT, (union options){.type = TYPE_S32, .source = TYPE_S64},
                  WIDE_VALUES(sum));
}

static uint32_t carries(struct lowering *l, enum type type, bool subtract, struct value before,
                        struct value after)
{
    enum type plain = type_bits(type) == 64 ? TYPE_U64 : TYPE_U32;
    return compare_integers(l, subtract ? RELATION_GREATER : RELATION_LESS, plain, after, before);
}

/* Honours .sat, .cc and an incoming carry. */
static struct value add_as_modified(struct lowering *l, enum type type, int form, struct value a,
                                    struct value b)
{
    bool subtract = form & SUBTRACT, carry_out = take(l, "cc");
    if (!carry_out && !(form & CARRY_IN))
        return take(l, "sat") ? add_saturating(l, subtract, a, b) : add(l, type, subtract, a, b);
    struct value sum = add(l, type, subtract, a, b);
    uint32_t carry = carries(l, type, subtract, a, sum);
    if (form & CARRY_IN) {
        struct value total = add(l, type, subtract, sum, word(l->carry));
        carry = binary(l, OP_OR, carry, carries(l, type, subtract, sum, total));
        sum = total;
    }
    if (carry_out)
        emit_move(l, l->carry, with_constant(l, OP_AND, carry, 1));
    return sum;
}

static uint32_t on_halves(struct lowering *l, enum type type, enum code code, uint32_t a,
                          uint32_t b)
{
    uint32_t halves[2];
    for (unsigned i = 0; i < 2; i++)
        halves[i] = binary(l, code, extract_field(l, a, 16 * i, 16, type_is_signed(type)),
                           extract_field(l, b, 16 * i, 16, type_is_signed(type)));
    return binary(l, OP_PACK, extract_field(l, halves[0], 0, 16, false), halves[1]);
}

static void lower_add(struct lowering *l, int form)
{
    enum type type = need_type(l, 0, form ? INTEGERS : INTEGERS " u16x2 s16x2");
    need_operands(l, 3);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    result(l, type,
           type_is_pair(type) ? word(on_halves(l, type, OP_ADD, a.low, b.low))
                              : add_as_modified(l, type, form, a, b));
}

static struct value multiply(struct lowering *l, enum type type, enum part part, struct value a,
                             struct value b)
{
    if (type_bits(type) == 64 && part == PART_LOW)
        return binary64(l, OP_MUL64, a, b);
    if (type_bits(type) == 64)
        return scalar(l, SCALAR_MUL_HIGH, (union options){.type = type}, WIDE_VALUES(a, b));
    if (type_bits(type) == 16 || part == PART_LOW) {
        uint32_t product = binary(l, OP_MUL, a.low, b.low);
        return word(part == PART_HIGH ? with_constant(l, OP_SHR_U, product, 16) : product);
    }
    struct value product =
        emit_wide(l, type_is_signed(type) ? OP_MUL_WIDE_S : OP_MUL_WIDE_U, VALUES(a.low, b.low));
    return part == PART_HIGH ? word(product.high) : product;
}

static struct value multiply24(struct lowering *l, enum type type, enum part part, struct value a,
                               struct value b)
{
    need_type(l, 0, "u32 s32");
    a.low = extract_field(l, a.low, 0, 24, type_is_signed(type));
    b.low = extract_field(l, b.low, 0, 24, type_is_signed(type));
    struct value product = multiply(l, type, PART_WIDE, a, b);
    return part == PART_LOW
               ? product
               : emit_wide(l, OP_SHR64_U, VALUES(product.low, product.high, constant(l, 16)));
}

static void lower_multiply(struct lowering *l, int form)
{
    enum part part = need_one_of(l, form & NARROW_FACTORS ? "lo hi" : "lo hi wide");
    enum type type = need_type(l, 0, part == PART_WIDE ? "u16 u32 s16 s32" : INTEGERS);
    enum type product_type = part == PART_WIDE ? type + 1 : type;
    need_operands(l, form & ADDEND ? 4 : 3);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    struct value value =
        form & NARROW_FACTORS ? multiply24(l, type, part, a, b) : multiply(l, type, part, a, b);
    if (form & ADDEND)
        value = add_as_modified(l, product_type, form, value, source(l, 3, product_type));
    result(l, product_type, value);
}

static void lower_divide(struct lowering *l, int function)
{
    enum type type = need_type(l, 0, INTEGERS);
    need_operands(l, 3);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    result(l, type, scalar(l, function, (union options){.type = type}, WIDE_VALUES(a, b)));
}

static void lower_negate(struct lowering *l, int absolute)
{
    enum type type = need_type(l, 0, "s16 s32 s64");
    need_operands(l, 2);
    struct value a = source(l, 1, type), negated = add(l, type, true, word(0), a);
    if (absolute)
        negated = select_value(l, compare_integers(l, RELATION_LESS, type, a, word(0)), negated, a);
    result(l, type, negated);
}

static struct value extreme(struct lowering *l, enum type type, bool greatest, struct value a,
                            struct value b)
{
    if (type_bits(type) == 64)
        return select_value(
            l, compare_integers(l, greatest ? RELATION_GREATER : RELATION_LESS, type, a, b), a, b);
    enum code code = (greatest ? OP_MAX_U : OP_MIN_U) + type_is_signed(type);
    return word(type_is_pair(type) ? on_halves(l, type, code, a.low, b.low)
                                   : binary(l, code, a.low, b.low));
}

static void lower_extreme(struct lowering *l, int greatest)
{
    enum type type = need_type(l, 0, INTEGERS " u16x2 s16x2");
    need_operands(l, 3);
    struct value a = source(l, 1, type), value = extreme(l, type, greatest, a, source(l, 2, type));
    result(l, type, take(l, "relu") ? extreme(l, type, true, value, word(0)) : value);
}

static void lower_absolute_difference(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, INTEGERS);
    need_operands(l, 4);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    struct value difference =
        add(l, type, true, extreme(l, type, true, a, b), extreme(l, type, false, a, b));
    result(l, type, add(l, type, false, difference, source(l, 3, type)));
}

/* The one video instruction that nvcc still emits. With .add, it sums the four differences. */
static void lower_byte_differences(struct lowering *l, int unused)
{
    bool a_signed = type_is_signed(need_type(l, 1, "u32 s32")),
         b_signed = type_is_signed(need_type(l, 2, "u32 s32"));
    bool sums = take(l, "add"), saturates = take(l, "sat");
    uint32_t limit = type_is_signed(l->statement.types[0]) ? INT8_MAX : UINT8_MAX;
    need_operands(l, 4);
    uint32_t a = source(l, 1, TYPE_B32).low, b = source(l, 2, TYPE_B32).low,
             total = sums ? source(l, 3, TYPE_B32).low : 0;
    for (unsigned start = 0; start < 32; start += 8) {
        uint32_t x = extract_field(l, a, start, 8, a_signed),
                 y = extract_field(l, b, start, 8, b_signed);
        uint32_t gap = binary(l, OP_SUB, binary(l, OP_MAX_S, x, y), binary(l, OP_MIN_S, x, y));
        if (!sums)
            gap = with_constant(
                l, OP_SHL,
                with_constant(l, saturates ? OP_MIN_U : OP_AND, gap, saturates ? limit : UINT8_MAX),
                start);
        total = binary(l, OP_ADD, total, gap);
    }
    result(l, TYPE_B32, word(total));
}

static void lower_dot_product(struct lowering *l, int terms)
{
    enum type a_type = need_type(l, 0, "u32 s32"), b_type = need_type(l, 1, "u32 s32");
    need_operands(l, 4);
    uint32_t a = source(l, 1, a_type).low, b = source(l, 2, b_type).low,
             sum = source(l, 3, TYPE_U32).low;
    if (terms == 4) {
        uint32_t signs = type_is_signed(a_type) | type_is_signed(b_type) << 1;
        result(l, TYPE_U32, word(emit_word(l, OP_DOT4, signs, VALUES(a, b, sum))));
        return;
    }
    unsigned start = 16 * need_one_of(l, "lo hi");
    for (unsigned i = 0; i < 2; i++) {
        uint32_t half = extract_field(l, a, 16 * i, 16, type_is_signed(a_type));
        uint32_t byte = extract_field(l, b, start + 8 * i, 8, type_is_signed(b_type));
        sum = emit_word(l, OP_MAD, 0, VALUES(half, byte, sum));
    }
    result(l, TYPE_U32, word(sum));
}

const struct opcode integer_opcodes[] = {
    {"add", lower_add, 0},
    {"sub", lower_add, SUBTRACT},
    {"addc", lower_add, CARRY_IN},
    {"subc", lower_add, SUBTRACT | CARRY_IN},
    {"mul", lower_multiply, 0},
    {"mad", lower_multiply, ADDEND},
    {"madc", lower_multiply, ADDEND | CARRY_IN},
    {"mul24", lower_multiply, NARROW_FACTORS},
    {"mad24", lower_multiply, NARROW_FACTORS | ADDEND},
    {"div", lower_divide, SCALAR_DIVIDE},
    {"rem", lower_divide, SCALAR_REMAINDER},
    {"neg", lower_negate, false},
    {"abs", lower_negate, true},
    {"min", lower_extreme, false},
    {"max", lower_extreme, true},
    {"sad", lower_absolute_difference, 0},
    {"vabsdiff4", lower_byte_differences, 0},
    {"dp4a", lower_dot_product, 4},
    {"dp2a", lower_dot_product, 2},
    {0},
};
