/*
 * Moves whatever is the same in every block into setup code, which runs once for each warp.
 * In short kernels that is much of the work: constants, parameters, and sums of thread indexes.
 */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"

/* Each hoisted value keeps a row in every warp, so there must not be more than the cache holds. */
enum {
    MAX_CONSTANTS = 768,
    MAX_COMPUTED = 384,
    TABLE_SIZE = 4096
};

/* How often a value changes. The first two index program->setup. */
enum level {
    LEVEL_LAUNCH,
    LEVEL_GRID_ROW,
    LEVEL_VARYING
};

struct fact {
    uint32_t definitions, same_as;
    enum level level;
};

struct hoisting {
    struct program *program;
    struct fact *facts;
    const struct instruction **table;
    unsigned room[2]; /* for computed values, and for constants */
};

static enum level level_of(const struct fact *facts, struct instruction *instruction)
{
    if (instruction->code > OP_LAST_PURE)
        return LEVEL_VARYING;
    for (unsigned i = 0; i < instruction->results; i++)
        if (facts[instruction->operands[i]].definitions != 1)
            return LEVEL_VARYING;
    uint32_t axis = instruction->immediate - SPECIAL_BLOCK;
    if (instruction->code == OP_SPECIAL && axis < 3)
        return axis ? LEVEL_GRID_ROW : LEVEL_VARYING;
    enum level level = LEVEL_LAUNCH;
    for (unsigned i = 0; i < instruction->sources; i++)
        level = max_u64(level, facts[sources_of(instruction)[i]].level);
    return level;
}

static bool computes_the_same(const struct instruction *a, const struct instruction *b)
{
    return a->code == b->code && a->mode == b->mode && a->variant == b->variant &&
           a->immediate == b->immediate &&
           memcmp(a->operands + a->results, b->operands + b->results,
                  a->sources * sizeof a->operands[0]) == 0;
}

static const struct instruction **place_in_table(struct hoisting *h,
                                                 struct instruction *instruction)
{
    uint32_t hash = (instruction->immediate + instruction->code) * 0x9e3779b1;
    for (unsigned i = 0; i < instruction->sources; i++)
        hash = (hash ^ sources_of(instruction)[i]) * 0x9e3779b1;
    for (hash >>= 16;; hash++) {
        const struct instruction **place = &h->table[hash % TABLE_SIZE];
        if (!*place || computes_the_same(*place, instruction))
            return place;
    }
}

static void rename_sources(const struct fact *facts, struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->sources; i++)
        sources_of(instruction)[i] = facts[sources_of(instruction)[i]].same_as;
}

static void try_to_hoist(struct hoisting *h, struct instruction *instruction)
{
    rename_sources(h->facts, instruction);
    enum level level = level_of(h->facts, instruction);
    if (level == LEVEL_VARYING)
        return;
    const struct instruction **place = place_in_table(h, instruction);
    if (!*place) {
        unsigned *room = &h->room[instruction->code == OP_CONSTANT];
        if (!*room || !APPEND(h->program->lexer, h->program->setup[level], *instruction))
            return;
        --*room;
        *place = instruction;
    }
    for (unsigned i = 0; i < instruction->results; i++) {
        h->facts[instruction->operands[i]].level = level;
        h->facts[instruction->operands[i]].same_as = (*place)->operands[i];
    }
}

static void hoist_all(struct hoisting *h)
{
    struct program *program = h->program;
    for (uint32_t value = 0; value < program->value_count; value++)
        h->facts[value] = (struct fact){.same_as = value, .level = LEVEL_VARYING};
    FOR_EACH_INSTRUCTION (instruction, program->code)
        for (unsigned i = 0; i < instruction->results; i++)
            h->facts[instruction->operands[i]].definitions++;
    FOR_EACH_INSTRUCTION (instruction, program->code)
        try_to_hoist(h, instruction);
    FOR_EACH_INSTRUCTION (instruction, program->code) {
        rename_sources(h->facts, instruction);
        if (instruction->results && h->facts[instruction->operands[0]].level != LEVEL_VARYING)
            instruction->code = DROPPED;
    }
    compact_code(program);
}

void hoist_invariants(struct program *program, bool only_zero)
{
    struct hoisting h = {
        .program = program,
        .facts = program_array(program, program->value_count, sizeof *h.facts),
        .table = program_array(program, TABLE_SIZE, sizeof *h.table),
        .room = {only_zero ? 0 : MAX_COMPUTED, only_zero ? 1 : MAX_CONSTANTS},
    };
    if (h.facts && h.table)
        hoist_all(&h);
    free(h.facts);
    free(h.table);
}
