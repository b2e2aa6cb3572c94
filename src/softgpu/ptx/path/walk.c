/*
 * Walks through the kernel as one warp of a typical block would, and notes the steps that cannot be
 * taken beforehand. A branch that depends on the block's index gets a guard. At one that depends on
 * memory, and at whatever could wait for another thread, the warp leaves its path.
 */
#include <limits.h>

#include "softgpu/ptx/path/walker.h"

/* A path ends at its first branch past these, which leave room for the code before that. */
enum {
    ENOUGH_STEPS = MAX_STEPS / 2,
    ENOUGH_SYMBOLS = MAX_SYMBOLS / 2,
    ENOUGH_BRANCHES = 1024,
    MAX_GUARDS = MAX_DEPARTURES / MAX_WARPS - 1
};

static const struct op_facts *facts_at(const struct walker *w)
{
    return &w->kernel->facts[w->at - w->kernel->ops];
}

static bool reads_other_lanes(enum code code)
{
    return code > OP_LAST_PURE && code <= OP_MMA;
}

/* The operation at hand, with symbols for its sources. Yields the least certainty among them. */
static struct step read_step(struct walker *w, enum certainty *certainty)
{
    struct step step = {.op = *w->at, .facts = *facts_at(w)};
    uint16_t *sources = step.op.operands + step.facts.results;
    *certainty = KNOWN;
    for (unsigned i = 0; i < step.facts.sources; i++) {
        sources[i] = symbol_in(w, sources[i]);
        if (!reads_other_lanes(step.facts.code) && step.facts.code != OP_LOAD_MATRIX &&
            step.facts.code != OP_STORE_MATRIX)
            sources[i] = symbol_for_lanes(w, sources[i], w->warp.active);
        *certainty = max_u64(*certainty, w->symbols[sources[i]].certainty);
    }
    return step;
}

static void name_results(struct walker *w, struct step *step, enum certainty certainty)
{
    for (unsigned i = 0; i < step->facts.results; i++)
        w->current[row_of(w->at->operands[i])] = step->op.operands[i] = new_symbol(w, certainty);
}

static void compute(struct walker *w, struct step *step, enum certainty sources)
{
    name_results(w, step, sources == AFFINE ? SAMPLED : sources);
    if (sources != UNKNOWN)
        sample_step(w, step);
    if (sources == AFFINE || sources == SAMPLED)
        refine(w, step);
    if (!is_known(w, step->op.operands[0]))
        add_step(w, step);
}

static void read_block_index(struct walker *w, struct step *step)
{
    unsigned axis = step->op.immediate - SPECIAL_BLOCK;
    bool fixed = w->warp.executor->launch->grid[axis] == 1 || (axis && w->one_row);
    compute(w, step, fixed ? KNOWN : SAMPLED);
    if (!fixed && !axis)
        w->symbols[step->op.operands[0]] = (struct symbol_facts){.certainty = AFFINE, .stride = 1};
}

static void merge(struct walker *w, uint16_t inside)
{
    uint32_t active = w->warp.active;
    uint16_t *target = &w->current[row_of(w->at->operands[0])];
    uint16_t outside = symbol_for_lanes(w, *target, w->warp.live & ~active);
    if (!outside || outside == inside) {
        *target = inside;
        return;
    }
    if (w->masked_lanes != active) {
        w->masked_lanes = active;
        w->mask = new_symbol(w, KNOWN);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            w->samples[w->mask][lane] = -(active >> lane & 1);
    }
    struct step step = make_step(w, OP_SELECT, 1, 3);
    memcpy(step.op.operands + 1, (uint16_t[]){inside, outside, w->mask}, 3 * sizeof inside);
    compute(w, &step, max_u64(w->symbols[inside].certainty, w->symbols[outside].certainty));
    w->symbols[*target].inside = inside;
    w->symbols[*target].outside = outside;
    w->symbols[*target].merged_lanes = active;
}

static void choose_or_compute(struct walker *w, struct step *step, enum certainty sources)
{
    uint32_t condition;
    if (sources != KNOWN && is_uniform(w, step->op.operands[3], &condition) &&
        (!condition || condition == UINT32_MAX))
        w->current[row_of(w->at->operands[0])] = step->op.operands[condition ? 1 : 2];
    else
        compute(w, step, sources);
}

static void store(struct walker *w, const struct step *step, const struct step *hold)
{
    if (add_direct_store(w, step, hold))
        return;
    if (hold)
        add_step(w, hold);
    add_step(w, step);
}

/* Any operation that goes on to the next. */
static void follow_operation(struct walker *w)
{
    enum certainty sources;
    struct step step = read_step(w, &sources);
    if (sources == UNKNOWN)
        join_with_earlier(w, &step);
    enum code code = step.facts.code;
    w->regular &= code != OP_ARRIVE && code != OP_BARRIER_VOTE;
    if (code == OP_MOVE) {
        w->current[row_of(w->at->operands[0])] = step.op.operands[1];
    } else if (code == OP_MERGE) {
        merge(w, step.op.operands[1]);
    } else if (code == OP_SELECT) {
        choose_or_compute(w, &step, sources);
    } else if (code == OP_SPECIAL && step.op.immediate - SPECIAL_BLOCK < 3) {
        read_block_index(w, &step);
    } else if (code <= OP_MMA) {
        compute(w, &step, sources);
    } else if (code == OP_SET_MODE) {
        set_float_mode(w->mode = step.op.immediate);
    } else if (code == OP_HOLD) {
        w->at++;
        struct step held = read_step(w, &sources);
        store(w, &held, &step);
    } else if (code >= OP_STORE1 && code <= OP_STORE16) {
        store(w, &step, NULL);
    } else if (code != OP_PAUSE && code != OP_PART) {
        name_results(w, &step, UNKNOWN);
        if (code < OP_LOAD1 || code > OP_LOAD_HALVES || !add_direct_load(w, &step))
            add_step(w, &step);
    }
}

static void add_restore(struct walker *w, unsigned row)
{
    struct paths *paths = &w->paths;
    if (paths->restore_count == MAX_RESTORES)
        w->overflowed = true;
    else if (w->current[row])
        paths->restores[paths->restore_count++] = (struct restore){(uint16_t)row, w->current[row]};
}

/* Adds a step that may hand the warp back to the operation at hand, which is between blocks. */
static void add_departure(struct walker *w, struct step *step)
{
    struct paths *paths = &w->paths;
    if (paths->departure_count == MAX_DEPARTURES) {
        w->overflowed = true;
        return;
    }
    step->op.variant = (uint16_t)paths->departure_count;
    struct departure *departure = &paths->departures[paths->departure_count++];
    departure->op = w->at;
    departure->active = w->warp.active;
    departure->live = w->warp.live;
    departure->released = w->warp.released;
    departure->group_count = w->warp.group_count;
    memcpy(departure->groups, w->warp.groups, w->warp.group_count * sizeof *w->warp.groups);
    departure->first_restore = paths->restore_count;
    for (unsigned row = w->kernel->first_lasting_row; row < w->kernel->row_count; row++)
        add_restore(w, row);
    for (unsigned i = 0; i < facts_at(w)->sources; i++)
        if (row_of(w->at->operands[i]) >= w->kernel->setup_rows[1])
            add_restore(w, row_of(w->at->operands[i]));
    departure->restore_count = paths->restore_count - departure->first_restore;
    add_step(w, step);
}

static const struct op *leave_path(struct walker *w)
{
    struct step step = make_step(w, OP_DEPART, 0, 0);
    add_departure(w, &step);
    return NULL;
}

static void add_guard(struct walker *w, uint16_t predicate)
{
    struct step guard = make_step(w, OP_GUARD, 0, 1);
    guard.op.operands[0] = predicate;
    guard.op.block = w->warp.active;
    FOR_EACH_LANE (lane, w->warp.active)
        guard.op.immediate |= w->samples[predicate][lane] >> 31 << lane;
    add_departure(w, &guard);
}

static const struct op *follow_barrier(struct walker *w, const struct step *barrier)
{
    unsigned lane = __builtin_ctz(w->warp.active);
    struct step step = make_step(w, OP_PATH_BARRIER, 0, 0);
    step.op.immediate = w->samples[barrier->op.operands[0]][lane];
    step.op.block = w->samples[barrier->op.operands[1]][lane];
    if (w->warp.active != w->warp.live || !is_barrier(step.op.immediate, step.op.block))
        return leave_path(w);
    w->regular &= !step.op.immediate && !step.op.block;
    add_step(w, &step);
    return w->kernel->blocks[barrier->op.block + 1].together;
}

static bool has_gone_far_enough(struct walker *w)
{
    return ++w->branch_count > ENOUGH_BRANCHES || w->step_count > ENOUGH_STEPS ||
           w->symbol_count > ENOUGH_SYMBOLS ||
           w->paths.departure_count - w->first_departure >= MAX_GUARDS;
}

/* Lanes that wait leave their values for others, which a walk does not know. */
static bool waits_to_exchange(const struct walker *w, const struct step *converge)
{
    uint32_t members = 0;
    FOR_EACH_LANE (lane, w->warp.active)
        members |= w->samples[converge->op.operands[0]][lane];
    return converge->op.immediate && members & w->warp.live & ~w->warp.active;
}

/* Returns where the walk goes on, or NULL at the path's end. */
static const struct op *follow_control(struct walker *w)
{
    enum certainty sources;
    struct step step = read_step(w, &sources);
    enum code code = step.facts.code;
    bool conditional = code == OP_BRANCH || code == OP_EXIT_IF;
    if (code == OP_CONVERGE)
        sources = waits_to_exchange(w, &step) ? UNKNOWN : w->symbols[step.op.operands[0]].certainty;
    if (has_gone_far_enough(w) || code == OP_TRAP || (step.op.variant & BRANCH_POLLS) ||
        sources > (conditional ? SAMPLED : KNOWN))
        return leave_path(w);
    if (code == OP_BARRIER)
        return follow_barrier(w, &step);
    if (sources != KNOWN)
        add_guard(w, step.op.operands[0]);
    const struct op *next = sample_step(w, &step);
    if (!next) {
        step = make_step(w, OP_PATH_EXIT, 0, 0);
        add_step(w, &step);
    }
    return next;
}

static void start_walk(struct walker *w, struct warp *warp)
{
    w->real = warp;
    w->warp = (struct warp){.active = warp->threads,
                            .live = warp->threads,
                            .budget = INT_MAX,
                            .index = warp->index,
                            .executor = warp->executor,
                            .blocks = warp->blocks,
                            .rows = (uint8_t *)w->samples,
                            .local = warp->local};
    w->at = w->kernel->blocks[0].together;
    w->overflowed = false;
    w->mode = w->mode_on_path = w->kernel->mode;
    w->active_on_path = 0;
    w->first_departure = w->paths.departure_count;
    w->symbol_count = 1;
    w->step_count = w->branch_count = w->layout_count = w->masked_lanes = 0;
    memset(w->current, 0, w->kernel->row_count * sizeof *w->current);
}

static const struct op *find_path(struct walker *w, struct warp *warp)
{
    start_walk(w, warp);
    while (w->at && !w->overflowed) {
        enum code code = facts_at(w)->code;
        if (code >= OP_LABEL && code != OP_PAUSE && code != OP_PART) {
            w->at = follow_control(w);
        } else {
            follow_operation(w);
            w->at++;
        }
    }
    if (w->mode != w->kernel->mode)
        set_float_mode(w->kernel->mode);
    return w->overflowed ? NULL : finish_path(w);
}

size_t path_memory_size(void)
{
    return sizeof(struct walker);
}

void find_paths(struct ptx_executor *executor, bool one_row)
{
    struct walker *w = (struct walker *)executor->path_memory.bytes;
    w->paths.op_count = w->paths.departure_count = w->paths.restore_count = 0;
    w->kernel = executor->kernel;
    w->one_row = one_row;
    w->regular = true;
    w->prefetched = 0;
    w->blocks_before = executor->specials[SPECIAL_BLOCK];
    w->blocks_after = executor->launch->grid[0] - 1 - w->blocks_before;
    for (uint32_t i = 0; i < executor->warp_count; i++) {
        const struct op *path = find_path(w, &executor->warps[i]);
        executor->warps[i].start = path ? path : w->kernel->blocks[0].together;
        w->regular &= path != NULL;
    }
    if (w->regular && !w->paths.departure_count)
        list_turns(executor, &w->paths);
}
