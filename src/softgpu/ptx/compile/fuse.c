/*
 * Joins an instruction with those that produced its sources. Each result passes through memory,
 * so a shorter chain is faster even when it does the same work.
 */
#include <stdlib.h>

#include "softgpu/ptx/compile/compile.h"

struct fusing {
    struct instruction *code;
    uint32_t *reads, *written_at;
    uint32_t block_start;
};

/* What wrote the value, if it did so in this block from sources that have not changed since. */
static struct instruction *producer(const struct fusing *f, uint32_t value, enum code code)
{
    uint32_t position = f->written_at[value];
    struct instruction *instruction = &f->code[position];
    if (position <= f->block_start || instruction->code != code)
        return NULL;
    for (unsigned i = 0; i < instruction->sources; i++)
        if (f->written_at[sources_of(instruction)[i]] >= position)
            return NULL;
    return instruction;
}

/* Weights that are only 2-byte aligned are read as two halves and packed. */
static void fuse_half_loads(struct fusing *f, struct instruction *pack)
{
    uint32_t *halves = sources_of(pack);
    struct instruction *low = producer(f, halves[0], OP_LOAD2),
                       *high = producer(f, halves[1], OP_LOAD2);
    if (!low || high != low + 1 || f->reads[halves[0]] != 1 || f->reads[halves[1]] != 1 ||
        high->variant != low->variant || high->immediate != low->immediate + 2 ||
        memcmp(sources_of(low), sources_of(high), 2 * sizeof *halves) != 0)
        return;
    low->code = OP_LOAD_HALVES;
    high->code = DROPPED;
    pack->code = OP_MOVE;
    pack->sources = 1;
}

static void fuse_half_conversions(const struct fusing *f, struct instruction *pack)
{
    const struct instruction *low = producer(f, pack->operands[1], OP_F16_FROM_F32);
    const struct instruction *high = producer(f, pack->operands[2], OP_F16_FROM_F32);
    if (!low || !high)
        return;
    pack->code = OP_F16X2_FROM_F32;
    pack->operands[1] = low->operands[1];
    pack->operands[2] = high->operands[1];
}

/* A step of a warp's sum. */
static void fuse_butterfly(const struct fusing *f, struct instruction *add)
{
    for (unsigned side = 1; side <= 2; side++) {
        const struct instruction *butterfly = producer(f, add->operands[side], OP_BUTTERFLY);
        if (butterfly && butterfly->operands[1] == add->operands[3 - side]) {
            add->code = OP_BUTTERFLY_FADD;
            add->immediate = butterfly->immediate;
            add->operands[1] = butterfly->operands[1];
            add->sources = 1;
            return;
        }
    }
}

/* The conversion reads only the low half, so it needs no mask before it. */
static void skip_half_mask(const struct fusing *f, struct instruction *conversion)
{
    const struct instruction *mask = producer(f, conversion->operands[1], OP_AND);
    const struct instruction *bits = mask ? producer(f, mask->operands[2], OP_CONSTANT) : NULL;
    if (bits && bits->immediate == UINT16_MAX)
        conversion->operands[1] = mask->operands[1];
}

void fuse(struct program *program)
{
    struct fusing f = {
        .code = program->code.items,
        .reads = count_reads(program),
        .written_at = program_array(program, program->value_count, sizeof *f.written_at),
    };
    for (uint32_t position = 0; f.reads && f.written_at && position < program->code.count;
         position++) {
        struct instruction *instruction = &f.code[position];
        if (instruction->code == OP_LABEL)
            f.block_start = position;
        if (instruction->code == OP_PACK)
            fuse_half_loads(&f, instruction);
        if (instruction->code == OP_PACK)
            fuse_half_conversions(&f, instruction);
        if (instruction->code == OP_FADD)
            fuse_butterfly(&f, instruction);
        if (instruction->code == OP_F32_FROM_F16)
            skip_half_mask(&f, instruction);
        for (unsigned i = 0; i < instruction->results; i++)
            f.written_at[instruction->operands[i]] = position;
    }
    free(f.reads);
    free(f.written_at);
    compact_code(program);
}
