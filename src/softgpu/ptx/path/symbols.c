/* Keeps a walk's symbols and steps. */
#include "softgpu/ptx/path/walker.h"

uint16_t new_symbol(struct walker *w, enum certainty certainty)
{
    if (w->symbol_count == MAX_SYMBOLS) {
        w->overflowed = true;
        w->symbol_count--;
    }
    w->symbols[w->symbol_count] = (struct symbol_facts){.certainty = certainty};
    return (uint16_t)w->symbol_count++;
}

/* What the setup code computed becomes a symbol on first use, and stays in its row. */
uint16_t symbol_in(struct walker *w, uint16_t operand)
{
    unsigned row = row_of(operand);
    if (w->current[row] || row >= w->kernel->setup_rows[1])
        return w->current[row];
    uint16_t symbol = new_symbol(w, w->one_row || row < w->kernel->setup_rows[0] ? KNOWN : SAMPLED);
    w->symbols[symbol].row = (uint16_t)row;
    w->symbols[symbol].placed = true;
    memcpy(w->samples[symbol], w->real->rows + (size_t)row * ROW_BYTES, ROW_BYTES);
    return w->current[row] = symbol;
}

/* Sees through merges that these lanes are all on one side of. */
uint16_t symbol_for_lanes(const struct walker *w, uint16_t symbol, uint32_t lanes)
{
    while (!w->overflowed && w->symbols[symbol].merged_lanes) {
        const struct symbol_facts *merge = &w->symbols[symbol];
        if ((lanes & merge->merged_lanes) && (lanes & ~merge->merged_lanes))
            break;
        symbol = lanes & merge->merged_lanes ? merge->inside : merge->outside;
    }
    return symbol;
}

struct step make_step(const struct walker *w, enum code code, unsigned results, unsigned sources)
{
    return (struct step){.op.run = w->kernel->cpu->handlers[code],
                         .facts = {.position = w->kernel->facts[w->at - w->kernel->ops].position,
                                   .code = code,
                                   .results = results,
                                   .sources = sources}};
}

static void append(struct walker *w, const struct step *step)
{
    if (w->step_count == MAX_STEPS) {
        w->overflowed = true;
        return;
    }
    if (step->facts.results)
        w->symbols[step->op.operands[0]].step = (uint16_t)w->step_count;
    w->steps[w->step_count] = *step;
    w->steps[w->step_count++].mode = (uint8_t)w->mode;
}

static void append_setting(struct walker *w, enum code code, uint32_t value)
{
    struct step step = make_step(w, code, 0, 0);
    step.op.immediate = value;
    append(w, &step);
}

static bool reads_active_lanes(enum code code)
{
    return code == OP_SCALAR || (code >= OP_BALLOT && code <= OP_HOLD);
}

/* The path sets the mode and the active lanes only where a step needs them. */
void add_step(struct walker *w, const struct step *step)
{
    if (w->mode_on_path != w->mode)
        append_setting(w, OP_SET_MODE, w->mode_on_path = w->mode);
    if (w->active_on_path != w->warp.active && reads_active_lanes(step->facts.code))
        append_setting(w, OP_SET_ACTIVE, w->active_on_path = w->warp.active);
    append(w, step);
}

HANDLER(stay)
{
    return op;
}

const struct op *sample_step(struct walker *w, const struct step *step)
{
    struct op ops[2] = {step->op, {.run = stay}};
    for (unsigned i = 0; i < step->facts.results + step->facts.sources; i++)
        ops[0].operands[i] = operand_for(step->op.operands[i]);
    const struct op *next = ops[0].run(ops, w->warp.rows, &w->warp);
    return next == ops + 1 ? w->at + 1 : next;
}
