/* Joins a step with those before it, which the kernel's own code had in other blocks. */
#include "softgpu/ptx/path/walker.h"

/* The step that yields the symbol, if it is of this kind and ran in the present mode. */
static const struct step *producer(const struct walker *w, uint16_t symbol, enum code code)
{
    const struct step *step = &w->steps[w->symbols[symbol].step];
    bool found = w->symbols[symbol].step < w->step_count && step->facts.code == code &&
                 step->op.operands[0] == symbol && step->mode == w->mode;
    return found ? step : NULL;
}

static void replace(const struct walker *w, struct step *step, enum code code, uint16_t source,
                    uint32_t immediate)
{
    *step = make_step(w, code, 1, 1);
    step->op.operands[1] = source;
    step->op.immediate = immediate;
}

static void join_butterfly(const struct walker *w, struct step *add)
{
    for (unsigned side = 1; side <= 2; side++) {
        const struct step *butterfly = producer(w, add->op.operands[side], OP_BUTTERFLY);
        if (butterfly && butterfly->op.operands[1] == add->op.operands[3 - side]) {
            replace(w, add, OP_BUTTERFLY_FADD, butterfly->op.operands[1], butterfly->op.immediate);
            return;
        }
    }
}

/* Butterflies over 16, 8, 4, 2 and 1 lanes. */
static void join_warp_sum(const struct walker *w, struct step *last)
{
    const struct step *step = last;
    for (unsigned mask = 1; step && step->op.immediate == mask; mask *= 2) {
        if (mask == WARP_SIZE / 2) {
            replace(w, last, OP_WARP_FADD, step->op.operands[1], 0);
            return;
        }
        step = producer(w, step->op.operands[1], OP_BUTTERFLY_FADD);
    }
}

static bool has_constant(const struct walker *w, const struct step *step, uint32_t constant)
{
    uint32_t value;
    return step && is_uniform(w, step->op.operands[2], &value) && value == constant;
}

static void skip_repacking(const struct walker *w, struct step *pack)
{
    const struct step *low = producer(w, pack->op.operands[1], OP_AND),
                      *high = producer(w, pack->op.operands[2], OP_SHR_U);
    if (has_constant(w, low, UINT16_MAX) && has_constant(w, high, 16) &&
        low->op.operands[1] == high->op.operands[1])
        replace(w, pack, OP_MOVE, low->op.operands[1], 0);
}

void join_with_earlier(const struct walker *w, struct step *step)
{
    if (step->facts.code == OP_FADD)
        join_butterfly(w, step);
    if (step->facts.code == OP_BUTTERFLY_FADD)
        join_warp_sum(w, step);
    if (step->facts.code == OP_PACK)
        skip_repacking(w, step);
}
