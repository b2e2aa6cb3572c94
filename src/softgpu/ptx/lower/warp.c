/* Instructions in which the lanes of a warp exchange values. */
#include "softgpu/ptx/lower/lower.h"

/* Lanes meet only at instructions of one family and form. */
enum family {
    SHUFFLES = 1,
    VOTES,
    MATCHES,
    REDUCTIONS,
    ELECTIONS
};

struct exchange {
    uint32_t members;
    struct value value;
};

/*
 * Waits for the lanes that the last operand names, and reads what this lane brings: its second
 * operand, or in an election its number. Call it before reading any other operand.
 */
static struct exchange gather(struct lowering *l, unsigned operands, enum family family,
                              unsigned form, enum type type)
{
    need_one_of(l, "sync");
    need_operands(l, operands);
    struct exchange exchange = {.members = source(l, operands - 1, TYPE_B32).low};
    bool waits = !l->converged;
    if (waits)
        emit_label(l);
    exchange.value = family == ELECTIONS ? word(emit_word(l, OP_SPECIAL, SPECIAL_LANE, 0, NULL))
                                         : source(l, 1, type);
    if (waits)
        emit(l, OP_CONVERGE, 0, VALUES(exchange.members, exchange.value.low, exchange.value.high))
            ->immediate = family << 16 | form << 8 | type;
    return exchange;
}

static uint32_t ballot(struct lowering *l, enum ballot kind, uint32_t predicate, uint32_t members)
{
    return emit_word(l, OP_BALLOT, kind, VALUES(predicate, members));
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
    uint32_t value = gather(l, 5, SHUFFLES, mode, type).value.low;
    uint32_t lane = source(l, 2, type).low, clamp = source(l, 3, type).low;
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
    struct exchange vote = gather(l, 3, VOTES, mode, TYPE_PRED);
    uint32_t ayes = ballot(l, BALLOT_VOTES, vote.value.low, vote.members);
    uint32_t any = binary(l, OP_UNEQUAL, ayes, 0);
    uint32_t all = binary(l, OP_EQUAL, ballot(l, BALLOT_VOTERS, 0, vote.members), ayes);
    const uint32_t outcomes[] = {
        [ALL] = all, [ANY] = any, [UNIFORM] = binary(l, OP_EQUAL, all, any), [BALLOT] = ayes};
    result(l, type, word(outcomes[mode]));
}

static void lower_active_mask(struct lowering *l, int unused)
{
    need_operands(l, 1);
    uint32_t ones = constant(l, UINT32_MAX);
    result(l, need_type(l, 0, "b32"), word(ballot(l, BALLOT_ACTIVE, 0, ones)));
}

static void lower_match(struct lowering *l, int unused)
{
    bool all = need_one_of(l, "any all");
    struct exchange match = gather(l, 3, MATCHES, all, need_type(l, 0, "b32 b64"));
    uint32_t alike =
        emit_word(l, OP_MATCH, 0, VALUES(match.value.low, match.value.high, match.members));
    uint32_t unanimous = binary(l, OP_EQUAL, alike, ballot(l, BALLOT_VOTERS, 0, match.members));
    result(l, TYPE_B32, word(all ? binary(l, OP_AND, alike, unanimous) : alike));
    write_second(l, unanimous);
}

static void lower_reduce(struct lowering *l, int unused)
{
    union options options = {.type = need_type(l, 0, "u32 s32 b32"),
                             .detail = need_one_of(l, "add min max and or xor")};
    struct exchange terms = gather(l, 3, REDUCTIONS, options.detail, options.type);
    result(l, options.type,
           word(emit_word(l, OP_REDUCE, options.word, VALUES(terms.value.low, terms.members))));
}

static void lower_elect(struct lowering *l, int unused)
{
    struct exchange election = gather(l, 2, ELECTIONS, 0, TYPE_U32);
    uint32_t lane = election.value.low;
    union options least = {.type = TYPE_U32, .detail = COMBINE_MIN};
    uint32_t leader = emit_word(l, OP_REDUCE, least.word, VALUES(lane, election.members));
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
