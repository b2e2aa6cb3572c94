/*
 * The machine that runs kernels: decoded operations, warps, and the executor that owns them.
 *
 * A register is a row of 32 words. Operations write whole rows and ignore the mask, unless they
 * touch memory. So a kernel has two copies of its code: one for when every live lane is active,
 * and one for diverged warps, where lasting results are merged in afterwards.
 */
#pragma once

#include <stdalign.h>

#include "softgpu/ptx/ir.h"

#define ALL_LANES UINT32_MAX

enum {
    ROW_BYTES = WARP_SIZE * sizeof(uint32_t),
    ROW_UNIT = 8, /* operands count these, which an x86 address scales for free */
    MAX_ROWS = 65536 * ROW_UNIT / ROW_BYTES,
    MAX_WARPS = 32,
    MAX_CHAIN =
        128, /* of handlers that call each other; bounds the stack where those are real calls */
    SPAN_HINTS = 32,
    RECENT_SPANS = 8,
    MAX_HELD_STORES = 2048,
    STACK_BYTES = 16 * 1024 + 64, /* the odd line keeps lanes' stacks out of one cache set */
    TURN_BUDGET = 1 << 16,        /* backward branches before others get a turn */
};

struct cpu;
struct op;
struct warp;

/* Runs on into the next operation, and at last returns the one to go on from, or NULL. */
typedef const struct op *handler(const struct op *op, uint8_t *rows, struct warp *warp);

#define HANDLER(name) \
    static const struct op *name(const struct op *op, uint8_t *rows, struct warp *warp)
#define NEXT op[1].run(op + 1, rows, warp)
#define ROW(index) ((uint32_t *)(rows + (size_t)op->operands[index] * ROW_UNIT))

struct op {
    handler *run;
    uint32_t immediate;
    union {
        uint16_t operands[MAX_OPERANDS];
        struct {
            uint16_t first_operands[MAX_OPERANDS - 4];
            uint32_t block;
            uint16_t variant;
            uint16_t hint; /* which of the executor's spans to try first */
        };
    };
};

static inline uint16_t operand_for(uint32_t row)
{
    return (uint16_t)(row * (ROW_BYTES / ROW_UNIT));
}

static inline uint32_t row_of(uint16_t operand)
{
    return operand / (ROW_BYTES / ROW_UNIT);
}

/* What an operation's handler has no need of. */
struct op_facts {
    uint32_t position; /* in the module's text */
    uint8_t code, results, sources, access;
};

struct block_entry {
    const struct op *together, *diverged;
};

struct ptx_kernel {
    struct ptx_kernel_info info;
    const struct ptx_module *module;
    uint64_t serial; /* unlike the kernel's address, never reused */
    struct op *ops;
    struct op_facts *facts; /* of each op */
    const struct cpu *cpu;
    const struct op *setup[2];
    uint32_t setup_rows[2]; /* where the rows that each level writes end */
    struct block_entry *blocks;
    uint32_t *entry_blocks; /* by module item */
    uint32_t block_count, row_count;
    uint32_t first_lasting_row; /* those from here on hold values from block to block */
    uint32_t dynamic_shared_start, stack_bytes;
    unsigned mode; /* in force between blocks */
};

enum group_state {
    GROUP_READY,
    GROUP_DEFERRED, /* has had its turn */
    GROUP_CONVERGING,
    GROUP_AT_BARRIER, /* this and the next join no lanes that come to their block */
    GROUP_MET,
};

/* Lanes that are not running, and the block where they will go on. */
struct group {
    uint32_t block, lanes, awaited;
    enum group_state state : 8;
    unsigned exchange : 24; /* the kind that it waits at, or 0 */
};

struct warp {
    uint32_t active, live;
    uint32_t released; /* lanes that may pass their OP_CONVERGE */
    uint32_t party;    /* if set, the lanes whose values this block finds in "exchanged" */
    uint32_t group_count;
    int budget;
    bool waiting;     /* every live lane is at the barrier */
    uint32_t threads; /* the lanes that each block starts with */
    uint32_t index, barrier, barrier_threads;
    uint32_t votes[2], tally[2]; /* ayes and noes: the warp's own; everyone's at the last barrier */
    const struct op *resume;     /* if set, where all its lanes go on, and it has no groups */
    const struct op *start;      /* of its path, or of the kernel */
    struct ptx_executor *executor;
    const struct block_entry *blocks;
    uint8_t *rows, *local;
    struct group groups[WARP_SIZE];
    uint32_t stack_tops[WARP_SIZE];
    alignas(64) uint32_t offered[2][WARP_SIZE], exchanged[2][WARP_SIZE]; /* see meeting.c */
};

struct barrier {
    uint32_t warps, threads; /* that have arrived; that are needed, or 0 for all */
};

/* Where each lane's access is. Inactive lanes repeat an active one's. */
struct places {
    uint8_t *base;
    alignas(64) uint32_t offsets[WARP_SIZE];
};

struct held_store {
    uint8_t *host;
    uint32_t bytes, words[4];
};

struct buffer {
    uint8_t *bytes;
    size_t size;
};

/* A stretch of one warp's path, up to a barrier or its end. */
struct turn {
    const struct op *first;
    struct warp *warp;
};

struct ptx_executor {
    struct places places[2]; /* here, because a handler with no locals ends in a cheap jump */
    const struct ptx_launch *launch;
    const struct ptx_kernel *kernel;
    struct error *error;
    uint8_t *shared;
    uint64_t prepared_serial; /* of the kernel whose setup the rows hold */
    uint64_t path_serial;     /* of the launch whose paths the warps start on, or 0 */

    const struct turn *turns; /* if set, all that a block does, in order */
    uint32_t turn_count;

    enum ptx_status status;
    uint32_t shared_bytes, local_bytes; /* the latter for each thread */
    uint32_t specials[SPECIAL_COUNT];
    uint32_t warp_count, live_warps;
    struct barrier barriers[BARRIER_COUNT];
    uint32_t used_barriers, spans_resolved, held_count;
    bool block_holds;

    struct ptx_span spans[SPAN_HINTS], recent_spans[RECENT_SPANS];
    struct buffer row_memory, shared_memory, local_memory, parameters, path_memory;
    struct warp warps[MAX_WARPS];
    struct held_store held[MAX_HELD_STORES];
};

/* Each table has handlers for some of the codes. The vector ones are built for each kind of CPU. */
typedef handler *const handler_table[OP_COUNT];
extern handler_table control_handlers, memory_handlers, lane_handlers, service_handlers,
    held_handlers, path_handlers;
#define VECTOR_HANDLERS(cpu)                                                                  \
    integer_handlers_##cpu, float_handlers_##cpu, access_handlers_##cpu, warp_handlers_##cpu, \
        matrix_handlers_##cpu, direct_handlers_##cpu
extern handler_table VECTOR_HANDLERS(baseline), VECTOR_HANDLERS(avx2), VECTOR_HANDLERS(avx512);

#define FOR_EACH_LANE(lane, lanes)                                                       \
    for (uint32_t rest_ = (lanes), lane; rest_ && ((lane) = __builtin_ctz(rest_), true); \
         rest_ &= rest_ - 1)

static inline uint64_t lane_pair(const uint32_t *low, const uint32_t *high, unsigned lane)
{
    return low[lane] | (uint64_t)high[lane] << 32;
}

static inline bool is_barrier(uint32_t barrier, uint32_t threads)
{
    return barrier < BARRIER_COUNT && threads % WARP_SIZE == 0;
}

/* executor.c. Ends the block, unless it has failed already, and returns NULL. */
const struct op *warp_fault(struct warp *warp, const struct op *op, unsigned lane,
                            enum ptx_status status, const char *format, ...) PRINTF_LIKE(5);
void barrier_arrive(struct warp *warp);
void set_float_mode(unsigned mode);

/* control.c. Each returns where the warp goes on, or NULL if it must stop for now. */
const struct op *warp_resume(struct warp *warp);
const struct op *warp_branch(const struct op *op, uint32_t taken, struct warp *warp);
const struct op *warp_exit(const struct op *op, uint32_t lanes, struct warp *warp);

/* meeting.c. The last two say whether any groups could meet, and where one that has met goes on. */
void meeting_offer(const struct op *op, const uint8_t *rows, struct warp *warp);
bool meeting_convene(struct warp *warp);
const struct op *meeting_resume(struct warp *warp);

/* One word of every lane's value in an exchange, given the row that this instruction names. */
static inline const uint32_t *exchanged(const struct warp *warp, const uint32_t *row, unsigned word)
{
    return warp->party ? warp->exchanged[word] : row;
}

/* held.c. The first says whether an OP_HOLD takes over these lanes' store, which the second does.
 */
bool begin_holding(struct ptx_executor *executor, uint32_t lanes);
void hold_lanes(const struct op *op, const uint8_t *rows, struct ptx_executor *executor,
                uint8_t *base, const uint32_t *offsets, uint32_t lanes);
handler hold_by_lane;

/* Passes what the executor holds to the launch. */
void hand_over_stores(struct ptx_executor *executor);

/* memory.c */
bool find_span(struct warp *warp, uint64_t address, struct ptx_span *span);

/* The host's address of one lane's access, of a power of two in bytes, or NULL after a fault. */
uint8_t *locate_lane(struct warp *warp, const struct op *op, unsigned lane, enum space space,
                     uint64_t address, unsigned bytes, bool writes);

/* These work a lane at a time, wherever each lane points. */
const struct op *access_by_lane(const struct op *op, uint8_t *rows, struct warp *warp,
                                unsigned bytes, bool writes);
const struct op *load_halves_by_lane(const struct op *op, uint8_t *rows, struct warp *warp);
const struct op *copy_by_lane(const struct op *op, uint8_t *rows, struct warp *warp);
const struct op *matrix_by_lane(const struct op *op, uint8_t *rows, struct warp *warp, bool writes);

/* scalar.c */
handler scalar_by_lane;
uint64_t scalar_of_lane(const struct op *op, const uint8_t *rows, unsigned lane);

/* What an atomic or a reduction makes of the old value. */
uint64_t scalar_combine(uint64_t old, uint64_t b, uint64_t c, union options options);
