/* Writes out the operations: the setup code, then the body for united and for diverged warps. */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"
#include "softgpu/ptx/run/machine.h"

struct assembler {
    struct program *program;
    const struct allocation *allocation;
    const struct cpu *cpu;
    ARRAY(struct op) ops;
    ARRAY(struct op_facts) facts;
    uint32_t *entries; /* two for each block */
    uint32_t block, position, chain, accesses;
    unsigned mode, usual_mode;
    bool exchanges; /* in the block so far */
};

static unsigned most_used_mode(const struct program *program)
{
    int64_t flushing = 0;
    FOR_EACH_INSTRUCTION (instruction, program->code)
        flushing += (instruction->mode == MODE_FLUSH) - (instruction->mode == MODE_EXACT);
    return flushing > 0 ? MODE_FLUSH : MODE_EXACT;
}

static void append(struct assembler *a, struct op_facts facts, struct op op)
{
    op.run = a->cpu->handlers[facts.code];
    facts.position = a->position;
    if (APPEND(a->program->lexer, a->ops, op))
        (void)APPEND(a->program->lexer, a->facts, facts);
    a->chain = facts.code >= OP_CALL ? 0 : a->chain + 1;
}

static void append_plain(struct assembler *a, enum code code, uint32_t immediate)
{
    append(a, (struct op_facts){.code = code}, (struct op){.immediate = immediate});
}

static void append_merge(struct assembler *a, struct op op)
{
    append(a, (struct op_facts){.code = OP_MERGE, .results = 1, .sources = 1}, op);
}

static void require_mode(struct assembler *a, unsigned mode)
{
    if (mode == MODE_ANY_NEAREST)
        mode = a->mode & MODE_ROUNDING ? a->usual_mode : a->mode;
    if (mode != a->mode)
        append_plain(a, OP_SET_MODE, mode);
    a->mode = mode;
}

static void assemble_instruction(struct assembler *a, const struct instruction *instruction,
                                 bool diverged)
{
    struct op op = {
        .immediate = instruction->immediate, .block = a->block, .variant = instruction->variant};
    if (instruction->code >= OP_LOAD1 && instruction->code <= OP_ATOMIC)
        op.hint = a->accesses++ % SPAN_HINTS;
    for (unsigned i = 0; i < instruction->results + instruction->sources; i++)
        op.operands[i] = operand_for(a->allocation->rows[instruction->operands[i]]);

    if (instruction->access == ACCESS_UNOBSERVED) {
        struct op hold = op;
        hold.variant = 1 << (instruction->code - OP_STORE1);
        append(a, (struct op_facts){.code = OP_HOLD, .sources = instruction->sources}, hold);
    }

    struct op merges[4];
    unsigned merge_count = 0;
    for (unsigned i = 0; diverged && i < instruction->results; i++) {
        if (op.operands[i] < operand_for(a->allocation->first_lasting))
            continue;
        if (instruction->code == OP_MOVE) {
            append_merge(a, op);
            return;
        }
        uint16_t scratch = operand_for(a->allocation->first_scratch + i);
        merges[merge_count++] = (struct op){.operands = {op.operands[i], scratch}};
        op.operands[i] = scratch;
    }
    append(a,
           (struct op_facts){.code = instruction->code,
                             .results = instruction->results,
                             .sources = instruction->sources,
                             .access = instruction->access},
           op);
    for (unsigned i = 0; i < merge_count; i++)
        append_merge(a, merges[i]);
}

static void assemble_next(struct assembler *a, const struct instruction *instruction, bool diverged)
{
    a->position = instruction->position;
    if (a->chain >= MAX_CHAIN)
        append_plain(a, OP_PAUSE, false);
    require_mode(a, instruction->code >= OP_LABEL ? a->usual_mode : instruction->mode);
    if (instruction->code >= OP_LABEL) {
        if (a->exchanges)
            append_plain(a, OP_PART, 0);
        a->exchanges = diverged && instruction->code == OP_CONVERGE && instruction->immediate;
    }
    if (instruction->code == OP_LABEL) {
        a->block = instruction->immediate;
        a->entries[2 * a->block + diverged] = a->ops.count;
    }
    if (diverged || (instruction->code != OP_LABEL && instruction->code != OP_CONVERGE))
        assemble_instruction(a, instruction, diverged);
}

static void assemble_program(struct assembler *a, uint32_t setup_starts[2])
{
    for (unsigned level = 0; level < 2; level++) {
        setup_starts[level] = a->ops.count;
        FOR_EACH_INSTRUCTION (instruction, a->program->setup[level])
            assemble_next(a, instruction, false);
        require_mode(a, a->usual_mode);
        append_plain(a, OP_PAUSE, true);
    }
    for (unsigned diverged = 0; diverged < 2; diverged++) {
        a->accesses = 0;
        FOR_EACH_INSTRUCTION (instruction, a->program->code)
            assemble_next(a, instruction, diverged);
    }
}

void assemble(struct program *program, const struct allocation *allocation, const struct cpu *cpu,
              struct ptx_kernel *kernel)
{
    struct assembler a = {.program = program, .allocation = allocation, .cpu = cpu};
    a.mode = a.usual_mode = most_used_mode(program);
    a.entries = program_array(program, program->block_count, 2 * sizeof *a.entries);
    uint32_t setup_starts[2] = {0};
    if (a.entries)
        assemble_program(&a, setup_starts);
    *kernel = (struct ptx_kernel){
        .ops = a.ops.items,
        .facts = a.facts.items,
        .cpu = cpu,
        .setup_rows = {allocation->setup_rows[0], allocation->setup_rows[1]},
        .blocks = program_array(program, program->block_count, sizeof *kernel->blocks),
        .block_count = program->block_count,
        .row_count = allocation->count,
        .first_lasting_row = allocation->first_lasting,
        .mode = a.usual_mode,
    };
    if (a.entries && kernel->blocks) {
        for (unsigned level = 0; level < 2; level++)
            kernel->setup[level] = kernel->ops + setup_starts[level];
        for (uint32_t i = 0; i < program->block_count; i++)
            kernel->blocks[i] = (struct block_entry){kernel->ops + a.entries[2 * i],
                                                     kernel->ops + a.entries[2 * i + 1]};
    }
    free(a.entries);
}
