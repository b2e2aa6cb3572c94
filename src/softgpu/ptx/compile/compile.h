/* Turns a lowered program into a kernel that can run. Failures are left in the program's lexer. */
#pragma once

#include "softgpu/ptx/run/cpu.h"

/* Where in the code a value matters. */
struct life {
    uint32_t first, last;
    uint32_t definitions;
    bool used;      /* or defined, anywhere */
    bool lasting;   /* carried from one block to another */
    bool undefined; /* some path reads it before any write */
};

/* One life for each value, which the caller frees; NULL on failure. */
struct life *analyse_lives(struct program *program);

/* How often each value is read, in an array that the caller frees; NULL on failure. */
uint32_t *count_reads(struct program *program);

/* The passes, in their order. */
void propagate_copies(struct program *program);
void simplify(struct program *program);
void drop_overwritten(struct program *program);
void drop_dead_code(struct program *program);
void fuse(struct program *program);
void hoist_invariants(struct program *program, bool only_zero);
void coalesce_moves(struct program *program);
void shorten_exits(struct program *program);
void mark_unobserved_stores(struct program *program);
void mark_polling_loops(struct program *program);

/* Which row holds each value. Hoisted values come first, then brief ones, then lasting ones. */
struct allocation {
    uint32_t *rows;
    uint32_t setup_rows[2], first_scratch, first_lasting, count;
};

/* Also tells each OP_ENTER and OP_LEAVE, in its variant, how many lasting rows to save. */
bool allocate_rows(struct program *program, struct allocation *allocation);
void assemble(struct program *program, const struct allocation *allocation, const struct cpu *cpu,
              struct ptx_kernel *kernel);

/* A zeroed array, which the caller frees; NULL on failure, this one's or an earlier one. */
void *program_array(struct program *program, size_t count, size_t size);

/* A pass sets an instruction's code to DROPPED, and calls compact_code at its end. */
enum {
    DROPPED = OP_COUNT
};
void compact_code(struct program *program);

#define FOR_EACH_INSTRUCTION(name, array)             \
    for (struct instruction * (name) = (array).items; \
         (name) && (name) < (array).items + (array).count; (name)++)
