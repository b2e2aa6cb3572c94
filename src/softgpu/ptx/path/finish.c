/*
 * Turns a walk's steps into operations. Going backwards, a symbol gets its row at its last use and
 * gives it up at its definition, and a step whose results have no row is not needed.
 */
#include "softgpu/ptx/path/walker.h"

struct placer {
    struct walker *w;
    uint32_t used, free_count;
    uint16_t free[PATH_ROWS];
};

static uint16_t fresh_row(struct placer *p)
{
    if (p->used == PATH_ROWS) {
        p->w->overflowed = true;
        p->used--;
    }
    return (uint16_t)(p->w->kernel->row_count + p->used++);
}

/* A constant keeps a row that nothing else ever writes. */
static uint16_t place(struct placer *p, uint16_t symbol)
{
    struct symbol_facts *facts = &p->w->symbols[symbol];
    if (!symbol || facts->placed)
        return facts->row;
    facts->placed = true;
    if (facts->certainty != KNOWN)
        return facts->row = p->free_count ? p->free[--p->free_count] : fresh_row(p);
    facts->row = fresh_row(p);
    memcpy(p->w->real->rows + (size_t)facts->row * ROW_BYTES, p->w->samples[symbol], ROW_BYTES);
    return facts->row;
}

static bool is_needed(const struct walker *w, const struct step *step)
{
    enum code code = step->facts.code;
    bool needed = code > OP_LAST_REMOVABLE && (code < OP_DIRECT_LOAD1 || code > OP_DIRECT_WINDOWS);
    for (unsigned i = 0; i < step->facts.results; i++)
        needed |= w->symbols[step->op.operands[i]].placed;
    return needed;
}

static void place_operands(struct placer *p, struct step *step)
{
    uint16_t *operands = step->op.operands;
    for (unsigned i = 0; i < step->facts.results + step->facts.sources; i++)
        operands[i] = operand_for(place(p, operands[i]));
    for (unsigned i = 0; i < step->facts.results && !p->w->overflowed; i++)
        p->free[p->free_count++] = (uint16_t)row_of(operands[i]);
    if (step->facts.code != OP_GUARD && step->facts.code != OP_DEPART)
        return;
    const struct departure *departure = &p->w->paths.departures[step->op.variant];
    struct restore *restores = p->w->paths.restores + departure->first_restore;
    for (uint32_t i = 0; i < departure->restore_count; i++)
        restores[i].from = place(p, restores[i].from);
}

static void write_op(struct walker *w, struct op op, uint32_t position)
{
    struct paths *paths = &w->paths;
    if (paths->op_count == MAX_PATH_OPS) {
        w->overflowed = true;
        return;
    }
    paths->positions[paths->op_count] = position;
    paths->ops[paths->op_count++] = op;
}

const struct op *finish_path(struct walker *w)
{
    struct placer placer;
    placer.w = w;
    placer.used = placer.free_count = 0;
    for (uint32_t i = w->step_count; i-- > 0;) {
        struct step *step = &w->steps[i];
        if (is_needed(w, step))
            place_operands(&placer, step);
        else
            step->op.run = NULL;
    }
    const struct op *first = w->paths.ops + w->paths.op_count;
    unsigned chain = 0;
    for (const struct step *step = w->steps; step < w->steps + w->step_count; step++) {
        if (!step->op.run)
            continue;
        write_op(w, step->op, step->facts.position);
        /* A hold skips the operation after it, which must be its store. */
        if (++chain >= MAX_CHAIN && step->facts.code != OP_HOLD &&
            step->facts.code != OP_DIRECT_HOLD) {
            write_op(w, (struct op){.run = w->kernel->cpu->handlers[OP_PAUSE]}, 0);
            chain = 0;
        }
    }
    return w->overflowed ? NULL : first;
}
