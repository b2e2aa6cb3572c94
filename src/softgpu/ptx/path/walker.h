/* The state of a walk along one warp's path, which this folder's files share. */
#pragma once

#include "softgpu/ptx/path/path.h"
#include "softgpu/ptx/run/cpu.h"

enum {
    MAX_SYMBOLS = MAX_ROWS,
    MAX_STEPS = 2048,
    RECENT_LAYOUTS = 8
};

/* How much is known of a value in the active lanes, from most to least. */
enum certainty {
    KNOWN,   /* the same in every block */
    AFFINE,  /* grows by its stride, in all lanes alike, with each step of %ctaid.x */
    SAMPLED, /* follows from the block's index, so the typical block's value can be computed */
    UNKNOWN, /* comes from memory */
};

/* A value that is written once. Symbol 0 stands for what nothing has written, and is zero. */
struct symbol_facts {
    uint8_t certainty;
    bool placed;
    uint16_t row;             /* in the warp, once it is placed */
    uint16_t low;             /* of the affine pair whose high word this is, or 0 */
    uint16_t inside, outside; /* of a merge: what it is in its lanes, and in the others */
    uint16_t step;            /* that yields it, if any does */
    uint32_t merged_lanes;
    uint64_t stride; /* in a pair's high word, the whole pair's */
};

/* An operation of the path. Its operands are symbols until the path is finished. */
struct step {
    struct op op;
    struct op_facts facts;
    uint8_t mode;
};

/* Where a direct access's lanes point. Loops repeat these, so their rows are shared. */
struct layout {
    uint16_t offsets, starts, selectors; /* symbols; the last two are 0 if windows do not fit */
    uint16_t bytes;
};

struct walker {
    struct paths paths;
    const struct ptx_kernel *kernel;
    struct warp *real;
    int64_t blocks_before, blocks_after; /* the typical one, in its row of the grid */
    bool one_row;
    const struct op *at;
    bool overflowed;
    bool regular;         /* whether the warps so far take their turns in a fixed order */
    uintptr_t prefetched; /* the latest region's start */
    unsigned mode, mode_on_path;
    uint32_t active_on_path;
    uint32_t symbol_count, step_count, branch_count, layout_count, first_departure;
    uint32_t masked_lanes; /* the latest merge's, which the symbol in mask marks */
    uint16_t mask;
    struct layout layouts[RECENT_LAYOUTS];
    uint16_t current[MAX_ROWS]; /* the symbol in each of the kernel's rows */
    struct symbol_facts symbols[MAX_SYMBOLS];
    struct step steps[MAX_STEPS];
    struct warp warp; /* a copy that the kernel's own handlers steer, whose rows are the samples */
    alignas(64) uint32_t samples[MAX_SYMBOLS][WARP_SIZE];
};

static inline bool is_known(const struct walker *w, unsigned symbol)
{
    return w->symbols[symbol].certainty == KNOWN;
}

/* symbols.c. When there is no room these set overflowed, and yield something harmless. */
uint16_t new_symbol(struct walker *w, enum certainty certainty);
uint16_t symbol_in(struct walker *w, uint16_t operand);
uint16_t symbol_for_lanes(const struct walker *w, uint16_t symbol, uint32_t lanes);
struct step make_step(const struct walker *w, enum code code, unsigned results, unsigned sources);
void add_step(struct walker *w, const struct step *step);

/* Runs the step on the samples. Returns where it jumps, or the operation after w->at. */
const struct op *sample_step(struct walker *w, const struct step *step);

/* affine.c */
bool is_uniform(const struct walker *w, unsigned symbol, uint32_t *value);
bool pair_stride(const struct walker *w, unsigned low, unsigned high, uint64_t *stride);

/* Raises the certainty of an evaluated step's results, where its sources allow. */
void refine(struct walker *w, const struct step *step);

/* direct.c. Each adds a direct access in the step's place, or returns false. */
bool add_direct_load(struct walker *w, const struct step *load);
bool add_direct_store(struct walker *w, const struct step *store, bool may_hold);

/* peephole.c. May change a step that has no results yet into another, or into a move. */
void join_with_earlier(const struct walker *w, struct step *step);

/* schedule.c. Gives the executor its turns, unless there are too many. */
void list_turns(struct ptx_executor *executor, struct paths *paths);

/* finish.c. Returns the path's first operation, or NULL if it does not fit. */
const struct op *finish_path(struct walker *w);
