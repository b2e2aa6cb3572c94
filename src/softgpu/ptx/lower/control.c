/* Branches, barriers and the ends of threads. */
#include "softgpu/ptx/lower/lower.h"

static void emit_to_label(struct lowering *l, enum code code, uint32_t condition, unsigned variant,
                          struct token label)
{
    if (!label.length) {
        lex_fail(&l->lexer, "expected a label");
        return;
    }
    emit(l, code, 0, code == OP_BRANCH, &condition)->variant = variant;
    (void)APPEND(&l->lexer, l->label_uses,
                 (struct label_use){label, l->scope, l->program->code.count - 1});
    emit_label(l);
}

void emit_branch(struct lowering *l, struct token label, const struct operand *guard)
{
    struct operand plain = *guard;
    plain.negated = false;
    emit_to_label(l, OP_BRANCH, read_operand(l, &plain, TYPE_PRED).low,
                  guard->negated ? BRANCH_NEGATED : 0, label);
}

static void lower_jump(struct lowering *l, int unused)
{
    take(l, "uni");
    need_operands(l, 1);
    emit_to_label(l, OP_JUMP, 0, 0, l->statement.operands[0].name);
}

static void lower_indexed_jump(struct lowering *l, int unused)
{
    need_one_of(l, "idx");
    take(l, "uni");
    need_operands(l, 2);
    uint32_t index = source(l, 0, TYPE_U32).low, place = 0;
    const struct symbol *table = find_label(l, l->statement.operands[1].name, l->scope);
    if (!table || !table->targets) {
        lex_fail(&l->lexer, "brx.idx needs a list of .branchtargets");
        return;
    }
    struct lexer list;
    lex_start(&list, l->lexer.text, table->targets, l->lexer.error);
    do
        emit_to_label(l, OP_BRANCH, with_constant(l, OP_EQUAL, index, place++), 0, lex_take(&list));
    while (l->lexer.status == PTX_OK && lex_accept(&list, ','));
    emit(l, OP_TRAP, 0, 0, NULL);
    emit_label(l);
}

void emit_return(struct lowering *l)
{
    emit(l, l->in_kernel ? OP_EXIT : OP_LEAVE, 0, 0, NULL);
}

static void lower_end(struct lowering *l, int code)
{
    take(l, "uni");
    need_operands(l, 0);
    if (code == OP_LEAVE)
        emit_return(l);
    else
        emit(l, code, 0, 0, NULL);
    emit_label(l);
}

void emit_converge(struct lowering *l, uint32_t members)
{
    if (l->converged)
        return;
    emit_label(l);
    emit(l, OP_CONVERGE, 0, VALUES(members));
}

void emit_converge_all(struct lowering *l)
{
    emit_converge(l, constant(l, UINT32_MAX));
    l->converged = true;
}

static void lower_barrier_reduction(struct lowering *l)
{
    enum {
        POPC,
        AND,
        OR
    };
    int reduction = need_one_of(l, "popc and or");
    bool counted = l->statement.operand_count == 4;
    need_operands(l, 3 + counted);
    uint32_t barrier = source(l, 1, TYPE_U32).low,
             threads = counted ? source(l, 2, TYPE_U32).low : 0;
    uint32_t vote = source(l, 2 + counted, TYPE_PRED).low;
    emit(l, OP_BARRIER_VOTE, 0, VALUES(vote));
    emit(l, OP_BARRIER, 0, VALUES(barrier, threads));
    emit_label(l);
    struct value votes = emit_wide(l, OP_BARRIER_COUNT, 0, NULL);
    if (reduction == POPC)
        result(l, TYPE_U32, votes);
    else
        result(l, TYPE_PRED,
               word(reduction == AND ? binary(l, OP_EQUAL, votes.high, 0)
                                     : binary(l, OP_UNEQUAL, votes.low, 0)));
}

static void lower_barrier(struct lowering *l, int unused)
{
    enum {
        SYNC,
        ARRIVE,
        REDUCE
    };
    ignore_modifiers(l, "cta aligned");
    int kind = need_one_of(l, "sync arrive red");
    if (take(l, "warp")) {
        need_operands(l, 1);
        emit_converge(l, source(l, 0, TYPE_B32).low);
        return;
    }
    if (take(l, "cluster"))
        reject(l);
    if (kind == REDUCE) {
        lower_barrier_reduction(l);
        return;
    }
    bool counted = kind == ARRIVE || l->statement.operand_count == 2;
    need_operands(l, 1 + counted);
    if (kind == ARRIVE)
        emit_converge_all(l);
    uint32_t barrier = source(l, 0, TYPE_U32).low,
             threads = counted ? source(l, 1, TYPE_U32).low : 0;
    emit(l, kind == ARRIVE ? OP_ARRIVE : OP_BARRIER, 0, VALUES(barrier, threads));
    emit_label(l);
}

/* PTX allows a sleep of no time at all. It still marks its loop as one that waits. */
static void lower_sleep(struct lowering *l, int unused)
{
    need_operands(l, 1);
    source(l, 0, need_type(l, 0, "u32"));
    emit(l, OP_POLL, 0, 0, NULL);
}

/* Grids run one after another, so a grid's prerequisites have always ended. */
static void lower_grid_dependency(struct lowering *l, int unused)
{
    need_one_of(l, "wait launch_dependents");
    need_operands(l, 0);
}

const struct opcode control_opcodes[] = {
    {"bra", lower_jump, 0},
    {"brx", lower_indexed_jump, 0},
    {"ret", lower_end, OP_LEAVE},
    {"exit", lower_end, OP_EXIT},
    {"trap", lower_end, OP_TRAP},
    {"brkpt", lower_end, OP_TRAP},
    {"bar", lower_barrier, 0},
    {"barrier", lower_barrier, 0},
    {"nanosleep", lower_sleep, 0},
    {"griddepcontrol", lower_grid_dependency, 0},
    {0},
};
