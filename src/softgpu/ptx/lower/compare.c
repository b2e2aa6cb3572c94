/* Comparison and selection. */
#include "softgpu/ptx/lower/lower.h"

#define SCALARS "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64"

uint32_t compare_integers(struct lowering *l, unsigned relations, enum type type, struct value a,
                          struct value b)
{
    bool wide = type_bits(type) == 64, or_equal = relations & RELATION_EQUAL;
    bool less = relations & RELATION_LESS, greater = relations & RELATION_GREATER;
    if (less == greater) {
        if (!wide)
            return binary(l, or_equal ? OP_EQUAL : OP_UNEQUAL, a.low, b.low);
        uint32_t equal = emit_word(l, OP_EQUAL64, 0, VALUES(a.low, a.high, b.low, b.high));
        return or_equal ? equal : invert(l, equal);
    }
    struct value lower = less ? a : b, upper = less ? b : a;
    if (!wide)
        return binary(l, (or_equal ? OP_AT_MOST_U : OP_LESS_U) + type_is_signed(type), lower.low,
                      upper.low);
    enum code code = OP_LESS64_U + type_is_signed(type);
    if (or_equal)
        return invert(l,
                      emit_word(l, code, 0, VALUES(upper.low, upper.high, lower.low, lower.high)));
    return emit_word(l, code, 0, VALUES(lower.low, lower.high, upper.low, upper.high));
}

static uint32_t compare(struct lowering *l, union options options, struct value a, struct value b)
{
    if (!type_is_float(options.type))
        return compare_integers(l, options.detail, options.type, a, b);
    if (options.type != TYPE_F32)
        return scalar(l, SCALAR_FCOMPARE, options, WIDE_VALUES(a, b)).low;
    uint32_t holds = emit_word(l, OP_FCOMPARE, options.detail, VALUES(a.low, b.low));
    last_emitted(l)->mode = options.flush ? MODE_FLUSH : MODE_EXACT;
    return holds;
}

/* The lists are ordered so that a name's place, plus one, is its set of relations. */
static unsigned take_relations(struct lowering *l, enum type type)
{
    if (type_is_float(type))
        return 1 + need_one_of(l, "lt eq le gt ne ge num nan ltu equ leu gtu neu geu");
    int place = type_is_signed(type) ? -1 : take_one_of(l, "lo eq ls hi ne hs");
    return 1 + (place >= 0 ? place : need_one_of(l, "lt eq le gt ne ge"));
}

/* The outcome and its opposite, or the outcomes for the halves of a pair. */
static void evaluate(struct lowering *l, enum type type, uint32_t outcomes[2])
{
    union options options = {.type = ptx_types[type].element,
                             .detail = take_relations(l, type),
                             .flush = take(l, "ftz")};
    int combiner = take_one_of(l, "and or xor");
    need_operands(l, combiner < 0 ? 3 : 4);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    if (type_is_pair(type)) {
        for (unsigned i = 0; i < 2; i++)
            outcomes[i] = compare(l, options, word(extract_field(l, a.low, 16 * i, 16, false)),
                                  word(extract_field(l, b.low, 16 * i, 16, false)));
    } else {
        outcomes[0] = compare(l, options, a, b);
        outcomes[1] = invert(l, outcomes[0]);
    }
    for (unsigned i = 0; i < 2 && combiner >= 0; i++)
        outcomes[i] = binary(l, OP_AND + combiner, outcomes[i], source(l, 3, TYPE_PRED).low);
}

static void lower_set_predicate(struct lowering *l, int unused)
{
    uint32_t outcomes[2];
    evaluate(l, need_type(l, 0, SCALARS " f16 f16x2 bf16 bf16x2"), outcomes);
    result(l, TYPE_PRED, word(outcomes[0]));
    if (l->statement.operands[0].second)
        write_operand(l, l->statement.operands[0].second, TYPE_PRED, word(outcomes[1]));
}

static void lower_set(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, "u16 s16 u32 s32 f16 f16x2 bf16 bf16x2 f32");
    enum type compared = need_type(l, 1, SCALARS " f16 f16x2 bf16 bf16x2");
    uint32_t outcomes[2], truth = UINT32_MAX;
    evaluate(l, compared, outcomes);
    if (type_is_float(type))
        truth = (uint32_t)ptx_from_double(1, (union options){.type = ptx_types[type].element});
    if (!type_is_pair(compared)) {
        result(l, type, word(with_constant(l, OP_AND, outcomes[0], truth)));
        return;
    }
    need_type(l, 0, "u32 s32 f16x2 bf16x2");
    uint32_t low = with_constant(l, OP_AND, outcomes[0], truth & 0xffff);
    result(l, type, word(binary(l, OP_PACK, low, with_constant(l, OP_AND, outcomes[1], truth))));
}

static void lower_select(struct lowering *l, int by_sign)
{
    enum type type = need_type(l, 0, SCALARS);
    need_operands(l, 4);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    uint32_t condition;
    if (by_sign) {
        union options options = {.type = need_type(l, 1, "s32 f32"),
                                 .flush = take(l, "ftz"),
                                 .detail = RELATION_GREATER | RELATION_EQUAL};
        condition = compare(l, options, source(l, 3, options.type), word(0));
    } else {
        condition = source(l, 3, TYPE_PRED).low;
    }
    result(l, type, select_value(l, condition, a, b));
}

const struct opcode compare_opcodes[] = {
    {"setp", lower_set_predicate, 0},
    {"selp", lower_select, false},
    {"slct", lower_select, true},
    {"set", lower_set, 0},
    {0},
};
