/* Asynchronous copies and mbarriers. A copy is made at once, so there is never one to wait for. */
#include "softgpu/ptx/lower/lower.h"

/* Returns the barrier's state from before the change. See update_barrier in run/scalar.c. */
static struct value change_barrier(struct lowering *l, struct address barrier, uint32_t arrivals,
                                   uint32_t bytes, uint32_t leavers)
{
    union options options = {.type = TYPE_B64, .detail = COMBINE_BARRIER};
    return emit_atomic(l, barrier, options, (struct value){arrivals, bytes}, word(leavers));
}

static void arrive(struct lowering *l, enum space space, bool drops)
{
    bool expects = take(l, "expect_tx"), counted = expects || l->statement.operand_count == 3;
    take(l, "noComplete");
    need_operands(l, 2 + counted);
    uint32_t amount = counted ? source(l, 2, TYPE_U32).low : constant(l, 1),
             arrivals = expects ? constant(l, 1) : amount;
    struct address barrier = read_address(l, &l->statement.operands[1], space);
    result(l, TYPE_B64,
           change_barrier(l, barrier, arrivals, expects ? amount : 0, drops ? arrivals : 0));
}

/* A phase is complete once the barrier is in the other one. */
static void test_phase(struct lowering *l, enum space space)
{
    bool by_parity = take(l, "parity");
    need_operands(l, 3 + (l->statement.operand_count == 4));
    uint32_t state[4], phase = by_parity ? with_constant(l, OP_SHL, source(l, 2, TYPE_U32).low, 31)
                                         : source(l, 2, TYPE_B64).high;
    emit(l, OP_POLL, 0, 0, NULL);
    emit_load(l, read_address(l, &l->statement.operands[1], space), 8, state);
    result(l, TYPE_PRED, word(with_constant(l, OP_SHR_S, binary(l, OP_XOR, state[1], phase), 31)));
}

static void lower_barrier(struct lowering *l, int unused)
{
    enum {
        INIT,
        INVALIDATE,
        EXPECT,
        COMPLETE
    };
    ignore_modifiers(l, "release acquire relaxed cta cluster");
    need_type(l, 0, "b64");
    enum space space = take_space(l);
    int arrival = take_one_of(l, "arrive arrive_drop");
    if (arrival >= 0) {
        arrive(l, space, arrival);
        return;
    }
    if (take(l, "test_wait try_wait")) {
        test_phase(l, space);
        return;
    }
    int action = need_one_of(l, "init inval expect_tx complete_tx");
    need_operands(l, action == INVALIDATE ? 1 : 2);
    struct address barrier = read_address(l, &l->statement.operands[0], space);
    uint32_t amount = action == INVALIDATE ? 0 : source(l, 1, TYPE_U32).low;
    if (action <= INVALIDATE) {
        struct value both_counts = constant64(l, 1 + (1 << BARRIER_FIELD_BITS));
        struct value state = binary64(l, OP_MUL64, word(amount), both_counts);
        emit_store(l, barrier, 8, (uint32_t[4]){state.low, state.high});
    } else {
        change_barrier(l, barrier, 0, action == EXPECT ? amount : binary(l, OP_SUB, 0, amount), 0);
    }
}

static void copy_bulk(struct lowering *l)
{
    const struct operand *operands = l->statement.operands;
    bool inward = need_one_of(l, "bulk_group mbarrier::complete_tx::bytes");
    need_one_of(l, "global");
    need_one_of(l, "shared::cta shared::cluster");
    need_operands(l, 3 + inward + take(l, "L2::cache_hint"));
    struct value to =
        flat_address(l, read_address(l, &operands[0], inward ? SPACE_SHARED : SPACE_GLOBAL));
    struct value from =
        flat_address(l, read_address(l, &operands[1], inward ? SPACE_GLOBAL : SPACE_SHARED));
    uint32_t bytes = source(l, 2, TYPE_U32).low;
    emit(l, OP_COPY_BULK, 0, VALUES(to.low, to.high, from.low, from.high, bytes));
    if (inward)
        change_barrier(l, read_address(l, &operands[3], SPACE_SHARED), 0,
                       binary(l, OP_SUB, 0, bytes), 0);
}

static void copy_small(struct lowering *l)
{
    const struct statement *s = &l->statement;
    need_one_of(l, "ca cg");
    need_one_of(l, "shared shared::cta");
    need_one_of(l, "global");
    take(l, "L2::64B L2::128B L2::256B");
    bool limited = s->operand_count > 3U + take(l, "L2::cache_hint");
    uint32_t bytes = literal_operand(l, 2), to_read = constant(l, bytes);
    if (bytes != 4 && bytes != 8 && bytes != 16)
        lex_fail(&l->lexer, "cp.async copies 4, 8 or 16 bytes");
    struct symbol symbol;
    if (limited && find_symbol(l, s->operands[3].name, &symbol) && symbol.type == TYPE_PRED)
        to_read = binary(l, OP_AND, to_read, invert(l, source(l, 3, TYPE_PRED).low));
    else if (limited)
        to_read = binary(l, OP_MIN_U, to_read, source(l, 3, TYPE_U32).low);
    struct address to = read_address(l, &s->operands[0], SPACE_SHARED),
                   from = read_address(l, &s->operands[1], SPACE_GLOBAL);
    uint32_t target = with_constant(l, OP_ADD, to.base.low, to.offset);
    struct instruction *copy =
        emit(l, OP_COPY, 0, VALUES(from.base.low, from.base.high, target, to_read));
    copy->immediate = from.offset;
    copy->variant = bytes;
}

/* Without .noinc, the arrival cancels the rise in the count that comes with it. */
static void arrive_after_copies(struct lowering *l)
{
    need_one_of(l, "arrive");
    need_operands(l, 1);
    struct address barrier = read_address(l, &l->statement.operands[0], take_space(l));
    if (take(l, "noinc"))
        change_barrier(l, barrier, constant(l, 1), 0, 0);
}

static void lower_copy(struct lowering *l, int unused)
{
    need_one_of(l, "async");
    bool bulk = take(l, "bulk");
    if (take(l, "commit_group wait_group wait_all"))
        take(l, "read");
    else if (bulk)
        copy_bulk(l);
    else if (take(l, "mbarrier"))
        arrive_after_copies(l);
    else
        copy_small(l);
}

const struct opcode async_opcodes[] = {
    {"cp", lower_copy, 0},
    {"mbarrier", lower_barrier, 0},
    {0},
};
