/* Instructions in which the lanes of a warp exchange values. */
#include "softgpu/ptx/lower/lower.h"

/* Waits for the lanes that the last operand names. Call it before reading any other operand. */
static uint32_t gather_members(struct lowering *l, unsigned operands)
{
    need_one_of(l, "sync");
    need_operands(l, operands);
    uint32_t members = source(l, operands - 1, TYPE_B32).low;
    emit_converge(l, members);
    return members;
}

static uint32_t ballot(struct lowering *l, uint32_t predicate, uint32_t members)
{
    return binary(l, OP_BALLOT, predicate, members);
}

static void write_second(struct lowering *l, uint32_t predicate)
{
    if (l->statement.operands[0].second)
        write_operand(l, l->statement.operands[0].second, TYPE_PRED, word(predicate));
}

static void lower_shuffle(struct lowering *l, int unused)
{
    enum type type = need_type(l, 0, "b32");
    enum shuffle mode = need_one_of(l, "up down bfly idx");
    gather_members(l, 5);
    uint32_t value = source(l, 1, type).low, lane = source(l, 2, type).low,
             clamp = source(l, 3, type).low;
    uint32_t valid = emit_word(l, OP_SHUFFLE_VALID, mode, VALUES(lane, clamp));
    result(l, type, word(emit_word(l, OP_SHUFFLE, mode, VALUES(value, lane, clamp))));
    write_second(l, valid);
}

static void lower_vote(struct lowering *l, int unused)
{
    enum {
        ALL,
        ANY,
        UNIFORM,
        BALLOT
    };
    int mode = need_one_of(l, "all any uni ballot");
    enum type type = need_type(l, 0, mode == BALLOT ? "b32" : "pred");
    uint32_t members = gather_members(l, 3), vote = source(l, 1, TYPE_PRED).low;
    uint32_t ayes = ballot(l, vote, members), any = binary(l, OP_UNEQUAL, ayes, 0);
    uint32_t all = binary(l, OP_EQUAL, ballot(l, invert(l, vote), members), 0);
    const uint32_t outcomes[] = {
        [ALL] = all, [ANY] = any, [UNIFORM] = binary(l, OP_EQUAL, all, any), [BALLOT] = ayes};
    result(l, type, word(outcomes[mode]));
}

static void lower_active_mask(struct lowering *l, int unused)
{
    need_operands(l, 1);
    uint32_t ones = constant(l, UINT32_MAX);
    result(l, need_type(l, 0, "b32"), word(ballot(l, ones, ones)));
}

static void lower_match(struct lowering *l, int unused)
{
    bool all = need_one_of(l, "any all");
    uint32_t members = gather_members(l, 3);
    struct value value = source(l, 1, need_type(l, 0, "b32 b64"));
    uint32_t alike = emit_word(l, OP_MATCH, 0, VALUES(value.low, value.high, members));
    uint32_t unanimous = binary(l, OP_EQUAL, alike, ballot(l, constant(l, UINT32_MAX), members));
    result(l, TYPE_B32, word(all ? binary(l, OP_AND, alike, unanimous) : alike));
    write_second(l, unanimous);
}

static void lower_reduce(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "u32 s32 b32"),
                             .detail = need_one_of(l, "add min max and or xor")};
    uint32_t members = gather_members(l, 3), value = source(l, 1, options.type).low;
    result(l, options.type, word(emit_word(l, OP_REDUCE, options.word, VALUES(value, members))));
}

static void lower_elect(struct lowering *l, int unused)
{
    uint32_t members = gather_members(l, 2), lane = emit_word(l, OP_SPECIAL, SPECIAL_LANE, 0, NULL);
    union options least = {.type = TYPE_U32, .detail = COMBINE_MIN};
    uint32_t leader = emit_word(l, OP_REDUCE, least.word, VALUES(lane, members));
    result(l, TYPE_B32, word(leader));
    write_second(l, binary(l, OP_EQUAL, leader, lane));
}

const struct opcode warp_opcodes[] = {
    {"shfl", lower_shuffle, 0},
    {"vote", lower_vote, 0},
    {"activemask", lower_active_mask, 0},
    {"match", lower_match, 0},
    {"redux", lower_reduce, 0},
    {"elect", lower_elect, 0},
    {0},
};
