/* Logic, shifts and bit fields. */
#include "softgpu/ptx/lower/lower.h"

static void lower_logic(struct lowering *l, int code)
{
    enum type type = need_type(l, 0, "pred b16 b32 b64");
    need_operands(l, 3);
    struct value a = source(l, 1, type), b = source(l, 2, type);
    struct value value = {binary(l, code, a.low, b.low), binary(l, code, a.high, b.high)};
    write_operand(l, &l->statement.operands[0], type, value);
}

static void lower_not(struct lowering *l, int logical)
{
    enum type type = need_type(l, 0, logical ? "b16 b32 b64" : "pred b16 b32 b64");
    need_operands(l, 2);
    struct value a = source(l, 1, type);
    if (logical)
        result(l, type,
               word(with_constant(l, OP_AND, compare_integers(l, RELATION_EQUAL, type, a, word(0)),
                                  1)));
    else
        result(l, type, (struct value){invert(l, a.low), invert(l, a.high)});
}

static void lower_truth_table(struct lowering *l, int unused)
{
    need_type(l, 0, "b32");
    need_operands(l, 5);
    uint32_t table = literal_operand(l, 4), rows[8];
    for (unsigned i = 0; i < 8; i++)
        rows[i] = constant(l, table >> i & 1 ? UINT32_MAX : 0);
    /* Each source halves the table, starting with the one that picks its lowest bit. */
    for (unsigned index = 3, count = 4; index > 0; index--, count /= 2) {
        uint32_t picker = source(l, index, TYPE_B32).low;
        for (unsigned i = 0; i < count; i++)
            rows[i] = emit_word(l, OP_SELECT, 0, VALUES(rows[2 * i + 1], rows[2 * i], picker));
    }
    result(l, TYPE_B32, word(rows[0]));
}

static void lower_shift(struct lowering *l, int right)
{
    enum type type = need_type(l, 0, right ? "b16 b32 b64 u16 u32 u64 s16 s32 s64" : "b16 b32 b64");
    need_operands(l, 3);
    struct value a = source(l, 1, type);
    uint32_t amount = source(l, 2, TYPE_U32).low;
    int direction = right ? 1 + type_is_signed(type) : 0;
    if (type_bits(type) == 64)
        result(l, type, emit_wide(l, OP_SHL64 + direction, VALUES(a.low, a.high, amount)));
    else
        result(l, type, word(binary(l, OP_SHL + direction, a.low, amount)));
}

static uint32_t limited_amount(struct lowering *l, unsigned index, bool wraps)
{
    return with_constant(l, wraps ? OP_AND : OP_MIN_U, source(l, index, TYPE_U32).low,
                         wraps ? 31 : 32);
}

static void lower_funnel_shift(struct lowering *l, int unused)
{
    need_type(l, 0, "b32");
    need_operands(l, 4);
    bool right = need_one_of(l, "l r");
    uint32_t low = source(l, 1, TYPE_B32).low, high = source(l, 2, TYPE_B32).low;
    uint32_t amount = limited_amount(l, 3, need_one_of(l, "clamp wrap"));
    struct value shifted = emit_wide(l, right ? OP_SHR64_U : OP_SHL64, VALUES(low, high, amount));
    result(l, TYPE_B32, word(right ? shifted.low : shifted.high));
}

static void lower_mask(struct lowering *l, int unused)
{
    need_type(l, 0, "b32");
    need_operands(l, 3);
    bool wraps = need_one_of(l, "clamp wrap");
    uint32_t ones =
        invert(l, binary(l, OP_SHL, constant(l, UINT32_MAX), limited_amount(l, 2, wraps)));
    result(l, TYPE_B32, word(binary(l, OP_SHL, ones, limited_amount(l, 1, wraps))));
}

static void lower_extend(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "u32 s32")};
    need_operands(l, 3);
    struct value a = source(l, 1, options.type),
                 length = word(limited_amount(l, 2, need_one_of(l, "clamp wrap")));
    result(l, options.type, scalar(l, SCALAR_EXTRACT, options, WIDE_VALUES(a, word(0), length)));
}

static void lower_extract(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "u32 u64 s32 s64")};
    need_operands(l, 4);
    struct value a = source(l, 1, options.type), start = source(l, 2, TYPE_U32),
                 length = source(l, 3, TYPE_U32);
    result(l, options.type, scalar(l, SCALAR_EXTRACT, options, WIDE_VALUES(a, start, length)));
}

static void lower_insert(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "b32 b64")};
    need_operands(l, 5);
    struct value field = source(l, 1, options.type), base = source(l, 2, options.type);
    uint32_t start = with_constant(l, OP_AND, source(l, 3, TYPE_U32).low, 0xff);
    uint32_t length = with_constant(l, OP_AND, source(l, 4, TYPE_U32).low, 0xff);
    struct value ones = constant64(l, UINT64_MAX),
                 mask = emit_wide(l, OP_SHL64, VALUES(ones.low, ones.high, length));
    mask = emit_wide(l, OP_SHL64, VALUES(invert(l, mask.low), invert(l, mask.high), start));
    field = emit_wide(l, OP_SHL64, VALUES(field.low, field.high, start));
    result(l, options.type,
           (struct value){emit_word(l, OP_SELECT, 0, VALUES(field.low, base.low, mask.low)),
                          emit_word(l, OP_SELECT, 0, VALUES(field.high, base.high, mask.high))});
}

static void lower_whole_word(struct lowering *l, int function)
{
    union options options = {.type = need_type(l, 0, "b32 b64")};
    need_operands(l, 2);
    struct value a = source(l, 1, options.type),
                 value = scalar(l, function, options, WIDE_VALUES(a));
    if (function == SCALAR_FIND_HIGHEST)
        value.low = binary(l, OP_SUB, constant(l, type_bits(options.type) - 1), value.low);
    result(l, function == SCALAR_REVERSE ? options.type : TYPE_U32, value);
}

static void lower_find_highest(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "u32 u64 s32 s64"),
                             .detail = take(l, "shiftamt")};
    need_operands(l, 2);
    struct value a = source(l, 1, options.type);
    result(l, TYPE_U32, scalar(l, SCALAR_FIND_HIGHEST, options, WIDE_VALUES(a)));
}

static void lower_three_words(struct lowering *l, int function)
{
    union options options = {.type = need_type(l, 0, "b32")};
    need_operands(l, 4);
    struct value a = source(l, 1, TYPE_B32), b = source(l, 2, TYPE_B32), c = source(l, 3, TYPE_B32);
    if (function == SCALAR_PERMUTE_MODE) {
        int mode = take_one_of(l, "f4e b4e rc8 ecl ecr rc16");
        options.detail = mode;
        if (mode >= 0)
            c = scalar(l, function, options, WIDE_VALUES(c));
        result(l, TYPE_B32, word(emit_word(l, OP_PERMUTE, 0, VALUES(a.low, b.low, c.low))));
    } else {
        result(l, TYPE_B32, scalar(l, function, options, WIDE_VALUES(a, b, c)));
    }
}

const struct opcode bit_opcodes[] = {
    {"and", lower_logic, OP_AND},
    {"or", lower_logic, OP_OR},
    {"xor", lower_logic, OP_XOR},
    {"shl", lower_shift, false},
    {"shr", lower_shift, true},
    {"not", lower_not, false},
    {"cnot", lower_not, true},
    {"lop3", lower_truth_table, 0},
    {"shf", lower_funnel_shift, 0},
    {"bmsk", lower_mask, 0},
    {"szext", lower_extend, 0},
    {"bfe", lower_extract, 0},
    {"bfi", lower_insert, 0},
    {"popc", lower_whole_word, SCALAR_COUNT_ONES},
    {"clz", lower_whole_word, SCALAR_FIND_HIGHEST},
    {"brev", lower_whole_word, SCALAR_REVERSE},
    {"bfind", lower_find_highest, 0},
    {"fns", lower_three_words, SCALAR_FIND_NTH},
    {"prmt", lower_three_words, SCALAR_PERMUTE_MODE},
    {0},
};
