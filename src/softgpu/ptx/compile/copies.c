/* Removes moves and unused results, of which lowering leaves many. */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"

/* Positions count from one, so that zero means never. */
struct copy {
    uint32_t original;   /* plus one: what the value equals wherever it is read */
    uint32_t source, at; /* of the move that last wrote it */
    uint32_t written_at;
};

/* One definition, which every path to a use passes through. */
static bool is_settled(const struct life *life)
{
    return life->definitions == 1 && !life->undefined;
}

static uint32_t original_of(struct copy *copies, uint32_t value)
{
    uint32_t root = value;
    while (copies[root].original)
        root = copies[root].original - 1;
    while (value != root) {
        uint32_t next = copies[value].original - 1;
        copies[value].original = root + 1;
        value = next;
    }
    return root;
}

static void find_originals(struct program *program, const struct life *lives, struct copy *copies)
{
    FOR_EACH_INSTRUCTION (move, program->code) {
        uint32_t to = move->operands[0], from = move->operands[1];
        if (move->code == OP_MOVE && is_settled(&lives[to]) && is_settled(&lives[from]) &&
            original_of(copies, from) != to)
            copies[to].original = from + 1;
    }
}

/* A copy of a changing value can still be bypassed, until either changes or the block ends. */
static void replace_sources(struct program *program, struct copy *copies)
{
    uint32_t position = 0, block_start = 0;
    FOR_EACH_INSTRUCTION (instruction, program->code) {
        position++;
        if (instruction->code == OP_LABEL)
            block_start = position;
        uint32_t *sources = sources_of(instruction);
        for (unsigned i = 0; i < instruction->sources; i++) {
            sources[i] = original_of(copies, sources[i]);
            const struct copy *copy = &copies[sources[i]];
            if (copy->at > block_start && copy->at == copy->written_at &&
                copies[copy->source].written_at < copy->at)
                sources[i] = copy->source;
        }
        for (unsigned i = 0; i < instruction->results; i++)
            copies[instruction->operands[i]].written_at = position;
        uint32_t to = instruction->operands[0];
        if (instruction->code == OP_MOVE) {
            copies[to].source = sources[0];
            copies[to].at = position;
        }
    }
}

void propagate_copies(struct program *program)
{
    struct life *lives = analyse_lives(program);
    struct copy *copies = program_array(program, program->value_count, sizeof *copies);
    if (lives && copies) {
        find_originals(program, lives, copies);
        replace_sources(program, copies);
    }
    free(lives);
    free(copies);
}

uint32_t *count_reads(struct program *program)
{
    uint32_t *reads = program_array(program, program->value_count, sizeof *reads);
    if (!reads)
        return NULL;
    reads[0] = 2; /* zero is always kept */
    FOR_EACH_INSTRUCTION (instruction, program->code)
        for (unsigned i = 0; i < instruction->sources; i++)
            reads[sources_of(instruction)[i]]++;
    return reads;
}

void drop_dead_code(struct program *program)
{
    uint32_t *reads = count_reads(program);
    if (!reads)
        return;
    for (uint32_t position = program->code.count; position-- > 0;) {
        struct instruction *instruction = &program->code.items[position];
        bool needed = instruction->code > OP_LAST_REMOVABLE;
        for (unsigned i = 0; i < instruction->results; i++)
            needed |= reads[instruction->operands[i]] != 0;
        if (needed)
            continue;
        for (unsigned i = 0; i < instruction->sources; i++)
            reads[sources_of(instruction)[i]]--;
        instruction->code = DROPPED;
    }
    free(reads);
    compact_code(program);
}

/* Drops what is written again, later in its block, before anything reads it. */
void drop_overwritten(struct program *program)
{
    uint32_t *doomed_in = program_array(program, program->value_count, sizeof *doomed_in),
             block = 1;
    for (uint32_t position = doomed_in ? program->code.count : 0; position-- > 0;) {
        struct instruction *instruction = &program->code.items[position];
        bool needed = instruction->code > OP_LAST_PURE;
        for (unsigned i = 0; i < instruction->results; i++) {
            needed |= doomed_in[instruction->operands[i]] != block;
            doomed_in[instruction->operands[i]] = block;
        }
        for (unsigned i = 0; needed && i < instruction->sources; i++)
            doomed_in[sources_of(instruction)[i]] = 0;
        block += instruction->code == OP_LABEL;
        if (!needed)
            instruction->code = DROPPED;
    }
    free(doomed_in);
    compact_code(program);
}

struct history {
    uint32_t written_at, touched_at;
};

/* Makes the instruction that computed a move's source write the move's target instead. */
static bool retarget(struct instruction *producer, uint32_t from, uint32_t to)
{
    for (unsigned i = 0; i < producer->results; i++)
        if (producer->operands[i] == to)
            return false;
    for (unsigned i = 0; i < producer->results; i++)
        if (producer->operands[i] == from)
            producer->operands[i] = to;
    return true;
}

void coalesce_moves(struct program *program)
{
    uint32_t *reads = count_reads(program), block_start = 0;
    struct history *history = program_array(program, program->value_count, sizeof *history);
    for (uint32_t position = 0; reads && history && position < program->code.count; position++) {
        struct instruction *instruction = &program->code.items[position];
        uint32_t to = instruction->operands[0], from = instruction->operands[1];
        if (instruction->code == OP_LABEL)
            block_start = position;
        if (instruction->code == OP_MOVE && reads[from] == 1) {
            uint32_t produced = history[from].written_at;
            if (produced > block_start && history[to].touched_at <= produced &&
                retarget(&program->code.items[produced], from, to)) {
                history[to] = (struct history){produced, produced};
                instruction->code = DROPPED;
                continue;
            }
        }
        for (unsigned i = 0; i < instruction->results + instruction->sources; i++) {
            history[instruction->operands[i]].touched_at = position;
            if (i < instruction->results)
                history[instruction->operands[i]].written_at = position;
        }
    }
    free(reads);
    free(history);
    compact_code(program);
}
