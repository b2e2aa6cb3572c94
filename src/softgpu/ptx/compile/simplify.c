/* Replaces instructions with cheaper ones, given what defines their sources. */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"

struct definition {
    const struct instruction *instruction;
    uint32_t count;
};

static bool is_constant(const struct definition *definitions, uint32_t value, uint32_t *bits)
{
    const struct definition *definition = &definitions[value];
    if (definition->count != 1 || definition->instruction->code != OP_CONSTANT)
        return false;
    *bits = definition->instruction->immediate;
    return true;
}

/* A butterfly that stays inside its segment needs no clamping. */
static void simplify_shuffle(const struct definition *definitions, struct instruction *shuffle)
{
    uint32_t lane, clamp;
    if (shuffle->immediate != SHUFFLE_BUTTERFLY ||
        !is_constant(definitions, shuffle->operands[2], &lane) ||
        !is_constant(definitions, shuffle->operands[3], &clamp) || (clamp & 31) != 31 ||
        (lane & clamp >> 8 & 31))
        return;
    shuffle->code = OP_BUTTERFLY;
    shuffle->sources = 1;
    shuffle->immediate = lane & 31;
}

static void simplify_identity(const struct definition *definitions, struct instruction *instruction)
{
    uint32_t bits;
    if (!is_constant(definitions, instruction->operands[2], &bits) || bits != 0)
        return;
    instruction->code = OP_MOVE;
    instruction->sources = 1;
}

void simplify(struct program *program)
{
    struct definition *definitions =
        program_array(program, program->value_count, sizeof *definitions);
    if (!definitions)
        return;
    FOR_EACH_INSTRUCTION (instruction, program->code) {
        for (unsigned i = 0; i < instruction->results; i++) {
            definitions[instruction->operands[i]].instruction = instruction;
            definitions[instruction->operands[i]].count++;
        }
    }
    FOR_EACH_INSTRUCTION (instruction, program->code) {
        if (instruction->code == OP_SHUFFLE)
            simplify_shuffle(definitions, instruction);
        else if (instruction->code == OP_ADD ||
                 (instruction->code >= OP_OR && instruction->code <= OP_SHR_S))
            simplify_identity(definitions, instruction);
    }
    free(definitions);
}

void shorten_exits(struct program *program)
{
    bool *exits = program_array(program, program->block_count, sizeof *exits);
    if (!exits)
        return;
    FOR_EACH_INSTRUCTION (label, program->code)
        if (label->code == OP_LABEL)
            exits[label->immediate] = label[1].code == OP_EXIT;
    FOR_EACH_INSTRUCTION (branch, program->code)
        if ((branch->code == OP_BRANCH || branch->code == OP_JUMP) && exits[branch->immediate])
            branch->code = branch->code == OP_BRANCH ? OP_EXIT_IF : OP_EXIT;
    free(exits);
}

/* Whether it could see an earlier store to global memory, or let another thread see one. */
static bool observes(const struct instruction *instruction)
{
    enum code code = instruction->code;
    if (code >= OP_LOAD1 && code <= OP_STORE_MATRIX)
        return (instruction->variant & SPACE_MASK) == SPACE_GENERIC &&
               instruction->access == ACCESS_ANY;
    return (code >= OP_COPY && code <= OP_ARRIVE) || code == OP_CONVERGE || code == OP_BARRIER;
}

/* Only kernels with read-only inputs, whose blocks never talk to each other, have any. */
void mark_unobserved_stores(struct program *program)
{
    uint32_t block = 0, last_block = 0, first_safe = 0;
    bool has_inputs = false;
    for (uint32_t i = 0; program->lexer->status == PTX_OK && i < program->code.count; i++) {
        const struct instruction *instruction = &program->code.items[i];
        if (instruction->code == OP_POLL || instruction->code == OP_FENCE)
            return;
        if (instruction->code == OP_LABEL)
            block = instruction->immediate;
        has_inputs |= instruction->access == ACCESS_UNCHANGING;
        bool branches = instruction->code == OP_BRANCH || instruction->code == OP_JUMP;
        if (observes(instruction) || (branches && instruction->immediate <= last_block)) {
            last_block = block;
            first_safe = i + 1;
        }
    }
    for (uint32_t i = first_safe; has_inputs && i < program->code.count; i++)
        if (program->code.items[i].access == ACCESS_GLOBAL)
            program->code.items[i].access = ACCESS_UNOBSERVED;
}

void mark_polling_loops(struct program *program)
{
    if (program->lexer->status != PTX_OK)
        return;
    uint32_t block = 0, past_last_poll = 0;
    FOR_EACH_INSTRUCTION (instruction, program->code) {
        if (instruction->code == OP_LABEL) {
            block = instruction->immediate;
        } else if (instruction->code == OP_POLL) {
            past_last_poll = block + 1;
            instruction->code = DROPPED;
        } else if ((instruction->code == OP_BRANCH || instruction->code == OP_JUMP) &&
                   instruction->immediate < past_last_poll) {
            instruction->variant |= BRANCH_POLLS;
        }
    }
    compact_code(program);
}
