/* Moves, and conversions between types. */
#include "softgpu/ptx/lower/lower.h"

static enum type part_type(struct lowering *l, enum type type, unsigned count)
{
    for (enum type part = TYPE_B8; part <= TYPE_B64; part++)
        if (count <= 4 && type_bits(part) * count == type_bits(type))
            return part;
    lex_fail(&l->lexer, "a .%s does not divide into %u parts", ptx_types[type].name, count);
    return TYPE_NONE;
}

static struct value pack(struct lowering *l, enum type type, const struct operand *list)
{
    enum type part = part_type(l, type, list->count);
    if (part == TYPE_B64)
        return read_operand(l, list->elements, part);
    uint32_t words[2] = {0};
    for (unsigned i = 0; part != TYPE_NONE && i < list->count; i++) {
        unsigned start = i * type_bits(part);
        uint32_t *whole = &words[start / 32], value = read_operand(l, &list->elements[i], part).low;
        if (start % 32 == 0)
            *whole = value;
        else if (start % 32 == 16)
            *whole = binary(l, OP_PACK, *whole, value);
        else
            *whole = binary(l, OP_OR, *whole, with_constant(l, OP_SHL, value, start % 32));
    }
    return (struct value){words[0], words[1]};
}

static void unpack(struct lowering *l, enum type type, const struct operand *list,
                   struct value value)
{
    enum type part = part_type(l, type, list->count);
    for (unsigned i = 0; part != TYPE_NONE && i < list->count; i++) {
        unsigned start = i * type_bits(part);
        uint32_t low = extract_field(l, start < 32 ? value.low : value.high, start % 32,
                                     type_bits(part), false);
        write_operand(l, &list->elements[i], part, (struct value){low, value.high});
    }
}

static void lower_move(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, NULL);
    const struct operand *to = &l->statement.operands[0], *from = &l->statement.operands[1];
    need_operands(l, 2);
    if (type == TYPE_S16)
        type = TYPE_B16;
    struct value value =
        from->kind == OPERAND_LIST ? pack(l, type, from) : read_operand(l, from, type);
    if (to->kind == OPERAND_LIST)
        unpack(l, type, to, value);
    else
        write_operand(l, to, type, value);
}

static uint32_t unary(struct lowering *l, enum code code, uint32_t a)
{
    return emit_word(l, code, 0, VALUES(a));
}

/* Returns false if the conversion has no vector form. */
static bool convert_quickly(struct lowering *l, union options options, uint32_t *value)
{
    enum type to = options.type, from = options.source;
    bool nearest = options.rounding == ROUND_NEAREST && !options.integral;
    if (options.saturate || options.relu || options.finite)
        return false;
    if (from == TYPE_F32 && to == TYPE_S32 && options.rounding == ROUND_ZERO) {
        *value = unary(l, OP_S32_FROM_F32, *value);
        return true;
    }
    if (from == TYPE_F32 && to == TYPE_F32 && options.integral && options.rounding == ROUND_ZERO) {
        *value = unary(l, OP_FTRUNCATE, *value);
        return true;
    }
    bool small_integer = !type_is_float(from) && (type_bits(from) < 32 || from == TYPE_S32);
    if (!nearest)
        return false;
    if (to == TYPE_F32 && small_integer)
        *value = unary(l, OP_F32_FROM_S32, *value);
    else if (to == TYPE_F16 && small_integer) /* what f32 would round is past f16's range */
        *value = unary(l, OP_F16_FROM_F32, unary(l, OP_F32_FROM_S32, *value));
    else if (to == TYPE_F32 && from == TYPE_F16)
        *value = unary(l, OP_F32_FROM_F16, *value);
    else if (to == TYPE_F16 && from == TYPE_F32)
        *value = unary(l, OP_F16_FROM_F32, *value);
    else if (to == TYPE_F32 && from == TYPE_BF16 && !options.flush)
        *value = with_constant(l, OP_SHL, *value, 16);
    else if (to == TYPE_BF16 && from == TYPE_F32 && !options.flush)
        *value = unary(l, OP_BF16_FROM_F32, *value);
    else
        return false;
    return true;
}

static struct value convert(struct lowering *l, union options options, struct value value)
{
    if (!type_is_float(options.type) && !type_is_float(options.source) && !options.saturate)
        return value;
    if (convert_quickly(l, options, &value.low))
        return value;
    return scalar(l, SCALAR_CONVERT, options, WIDE_VALUES(value));
}

/* From a pair, or from two values of which the first goes to the high half. */
static uint32_t convert_pair(struct lowering *l, union options options)
{
    enum type from = options.source;
    options.type = ptx_types[options.type].element;
    options.source = ptx_types[from].element;
    need_operands(l, type_is_pair(from) ? 2 : 3);
    unsigned bits = type_bits(options.source);
    uint32_t halves[2];
    for (unsigned i = 0; i < 2; i++) {
        struct value half =
            type_is_pair(from)
                ? word(extract_field(l, source(l, 1, from).low, i * bits, bits, false))
                : source(l, 2 - i, from);
        halves[i] = convert(l, options, half).low;
    }
    if (type_bits(options.type) == 16)
        return binary(l, OP_PACK, halves[0], halves[1]);
    return binary(l, OP_OR, halves[0], with_constant(l, OP_SHL, halves[1], 8));
}

static void lower_convert(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, NULL), .source = need_type(l, 1, NULL)};
    int integral = take_one_of(l, "rni rmi rpi rzi");
    int rounding = integral >= 0 ? integral : take_one_of(l, "rn rm rp rz rna");
    options.rounding = rounding < 0 ? ROUND_NEAREST : rounding;
    options.integral = integral >= 0;
    options.flush = take(l, "ftz");
    options.saturate = take(l, "sat");
    options.relu = take(l, "relu");
    options.finite = take(l, "satfinite");
    if (options.type == TYPE_PRED || options.source == TYPE_PRED || options.type == TYPE_F32X2 ||
        options.source == TYPE_F32X2)
        reject(l);
    if (type_is_pair(options.type) && type_is_float(options.type)) {
        result(l, options.type, word(convert_pair(l, options)));
        return;
    }
    if (type_is_pair(options.type) || type_is_pair(options.source))
        reject(l);
    need_operands(l, 2);
    result(l, options.type, convert(l, options, source(l, 1, options.source)));
}

const struct opcode convert_opcodes[] = {
    {"mov", lower_move, 0},
    {"cvt", lower_convert, 0},
    {0},
};
