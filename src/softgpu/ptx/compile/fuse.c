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

/* Looks only a little way, so that a hostile kernel cannot make this slow. */
static bool follows_closely(const struct instruction *first, const struct instruction *second)
{
    if (second <= first || second - first > 8)
        return false;
    while (++first < second)
        if (first->code > OP_LAST_PURE)
            return false;
    return true;
}

/* Weights that are only 2-byte aligned are read as two halves and packed. */
static void fuse_half_loads(struct fusing *f, struct instruction *pack)
{
    uint32_t *halves = sources_of(pack);
    struct instruction *low = producer(f, halves[0], OP_LOAD2),
                       *high = producer(f, halves[1], OP_LOAD2);
    if (!low || !high || !follows_closely(low, high) || f->reads[halves[0]] != 1 ||
        f->reads[halves[1]] != 1 || high->variant != low->variant ||
        high->immediate != low->immediate + 2 ||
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

static bool has_constant(const struct fusing *f, const struct instruction *instruction,
                         uint32_t bits)
{
    const struct instruction *constant =
        instruction ? producer(f, instruction->operands[2], OP_CONSTANT) : NULL;
    return constant && constant->immediate == bits;
}

/* The conversion picks its own half, so it needs no mask or shift before it. */
static void skip_half_extraction(const struct fusing *f, struct instruction *conversion)
{
    const struct instruction *mask = producer(f, conversion->operands[1], OP_AND);
    const struct instruction *shift = producer(f, conversion->operands[1], OP_SHR_U);
    if (has_constant(f, mask, UINT16_MAX)) {
        conversion->operands[1] = mask->operands[1];
    } else if (has_constant(f, shift, 16)) {
        conversion->operands[1] = shift->operands[1];
        conversion->immediate = 16;
    }
}

/* A producer that nothing else reads, so that taking over its work makes it dead. */
static const struct instruction *sole_producer(const struct fusing *f, uint32_t value,
                                               enum code code)
{
    return f->reads[value] == 1 ? producer(f, value, code) : NULL;
}

/* Of two sources that commute, finds one that comes from such a producer, and makes it the first.
 */
static const struct instruction *take_source(const struct fusing *f, struct instruction *user,
                                             enum code code)
{
    uint32_t *sources = sources_of(user), first = sources[0];
    const struct instruction *found = sole_producer(f, first, code);
    if (!found && (found = sole_producer(f, sources[1], code))) {
        sources[0] = sources[1];
        sources[1] = first;
    }
    return found;
}

static bool fuse_conversion(const struct fusing *f, struct instruction *product, enum code from,
                            enum code joined)
{
    const struct instruction *conversion = take_source(f, product, from);
    if (!conversion)
        return false;
    product->code = joined;
    product->immediate = conversion->immediate;
    product->operands[1] = conversion->operands[1];
    return true;
}

/* The way that a sum of quantised products is scaled and added. */
static void fuse_scaling(const struct fusing *f, struct instruction *fma)
{
    const struct instruction *found = take_source(f, fma, OP_FMUL);
    if (!found || found->mode != fma->mode)
        return;
    struct instruction scaling = *found;
    if (!fuse_conversion(f, &scaling, OP_F32_FROM_S32, OP_FMUL))
        return;
    fma->code = OP_FMA_SCALED_S32;
    fma->operands[1] = scaling.operands[1];
    fma->operands[1 + fma->sources++] = scaling.operands[2];
}

/* An integer is converted to the nearest, so the product must round that way too. */
static void fuse_multiply_add(const struct fusing *f, struct instruction *fma)
{
    bool nearest = !(fma->mode & MODE_ROUNDING);
    if (nearest && fuse_conversion(f, fma, OP_F32_FROM_S32, OP_FMA_S32))
        return;
    if (!fuse_conversion(f, fma, OP_F32_FROM_F16, OP_FMA_F16) && nearest)
        fuse_scaling(f, fma);
}

static void fuse_dot_products(const struct fusing *f, struct instruction *second)
{
    const struct instruction *first = sole_producer(f, second->operands[3], OP_DOT4);
    if (!first || first->immediate != 3 || second->immediate != 3)
        return;
    second->code = OP_DOT8;
    second->sources = 5;
    memcpy(second->operands + 3, first->operands + 1, 3 * sizeof *first->operands);
}

/* Quantised weights are unpacked by many a shift, mask and or. */
static void fuse_shift_and_mask(const struct fusing *f, struct instruction *mask)
{
    const struct instruction *shift = take_source(f, mask, OP_SHL);
    if (!shift)
        shift = take_source(f, mask, OP_SHR_U);
    const struct instruction *amount = shift ? producer(f, shift->operands[2], OP_CONSTANT) : NULL;
    if (!amount || amount->immediate > 31)
        return;
    mask->code = OP_FIELD;
    mask->immediate = shift->code == OP_SHL ? amount->immediate : 0;
    mask->variant = shift->code == OP_SHL ? 0 : (uint16_t)amount->immediate;
    mask->operands[1] = shift->operands[1];
    mask->operands[1 + mask->sources++] = 0;
}

static void fuse_field_and_union(const struct fusing *f, struct instruction *join)
{
    uint32_t *sources = sources_of(join);
    for (unsigned side = 0; side < 2; side++) {
        const struct instruction *field = sole_producer(f, sources[side], OP_FIELD);
        if (!field || field->operands[3])
            field = sole_producer(f, sources[side], OP_AND);
        if (!field)
            continue;
        sources[2] = sources[!side];
        memcpy(sources, field->operands + 1, 2 * sizeof *sources);
        join->code = OP_FIELD;
        join->sources = 3;
        join->immediate = field->immediate;
        join->variant = field->variant;
        return;
    }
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
            skip_half_extraction(&f, instruction);
        if (instruction->code == OP_FMUL)
            fuse_conversion(&f, instruction, OP_F32_FROM_F16, OP_FMUL_F16);
        if (instruction->code == OP_FMA)
            fuse_multiply_add(&f, instruction);
        if (instruction->code == OP_AND)
            fuse_shift_and_mask(&f, instruction);
        if (instruction->code == OP_OR)
            fuse_field_and_union(&f, instruction);
        if (instruction->code == OP_DOT4)
            fuse_dot_products(&f, instruction);
        for (unsigned i = 0; i < instruction->results; i++)
            f.written_at[instruction->operands[i]] = position;
    }
    free(f.reads);
    free(f.written_at);
    compact_code(program);
}
