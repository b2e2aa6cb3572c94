/* The special registers. Every block is a cluster of its own. */
#include "softgpu/ptx/lower/lower.h"

enum origin {
    FROM_STATE,
    FROM_STATE_XYZ,
    FROM_CONSTANT,
    FROM_LANE_MASK,
    FROM_CLOCK,
    FROM_CLOCK_HIGH
};

static const struct special_register {
    const char *name;
    enum origin origin;
    uint32_t argument;
} special_registers[] = {
    {"%tid", FROM_STATE_XYZ, SPECIAL_THREAD},
    {"%ntid", FROM_STATE_XYZ, SPECIAL_BLOCK_SIZE},
    {"%ctaid", FROM_STATE_XYZ, SPECIAL_BLOCK},
    {"%nctaid", FROM_STATE_XYZ, SPECIAL_GRID_SIZE},
    {"%clusterid", FROM_STATE_XYZ, SPECIAL_BLOCK},
    {"%nclusterid", FROM_STATE_XYZ, SPECIAL_GRID_SIZE},
    {"%laneid", FROM_STATE, SPECIAL_LANE},
    {"%warpid", FROM_STATE, SPECIAL_WARP},
    {"%smid", FROM_STATE, SPECIAL_MULTIPROCESSOR},
    {"%nsmid", FROM_STATE, SPECIAL_MULTIPROCESSORS},
    {"%dynamic_smem_size", FROM_STATE, SPECIAL_DYNAMIC_SHARED_SIZE},
    {"%total_smem_size", FROM_STATE, SPECIAL_SHARED_SIZE},
    {"%envreg1", FROM_STATE, SPECIAL_WORKSPACE_HIGH},
    {"%envreg2", FROM_STATE, SPECIAL_WORKSPACE_LOW},
    {"WARP_SZ", FROM_CONSTANT, WARP_SIZE},
    {"%nwarpid", FROM_CONSTANT, 64},
    {"%cluster_ctaid", FROM_CONSTANT, 0},
    {"%cluster_ctarank", FROM_CONSTANT, 0},
    {"%cluster_nctaid", FROM_CONSTANT, 1},
    {"%cluster_nctarank", FROM_CONSTANT, 1},
    {"%is_explicit_cluster", FROM_CONSTANT, 0},
    {"%lanemask_eq", FROM_LANE_MASK, RELATION_EQUAL},
    {"%lanemask_lt", FROM_LANE_MASK, RELATION_LESS},
    {"%lanemask_le", FROM_LANE_MASK, RELATION_LESS | RELATION_EQUAL},
    {"%lanemask_gt", FROM_LANE_MASK, RELATION_GREATER},
    {"%lanemask_ge", FROM_LANE_MASK, RELATION_GREATER | RELATION_EQUAL},
    {"%clock", FROM_CLOCK, 0},
    {"%clock64", FROM_CLOCK, 0},
    {"%clock_hi", FROM_CLOCK_HIGH, 0},
    {"%globaltimer", FROM_CLOCK, 0},
    {"%globaltimer_lo", FROM_CLOCK, 0},
    {"%globaltimer_hi", FROM_CLOCK_HIGH, 0},
};

static uint32_t lane_mask(struct lowering *l, unsigned relations)
{
    uint32_t lane = emit_word(l, OP_SPECIAL, SPECIAL_LANE, 0, NULL);
    if (relations == RELATION_EQUAL)
        return binary(l, OP_SHL, constant(l, 1), lane);
    bool below = relations & RELATION_LESS, with_own = relations & RELATION_EQUAL;
    uint32_t above = binary(l, OP_SHL, constant(l, below == with_own ? ~1U : ~0U), lane);
    return below ? invert(l, above) : above;
}

static struct value read_register(struct lowering *l, const struct special_register *special,
                                  int component)
{
    switch (special->origin) {
    case FROM_STATE_XYZ:
        if (component < 0)
            return word(lex_fail(&l->lexer, "%s needs .x, .y or .z", special->name));
        return word(emit_word(l, OP_SPECIAL, special->argument + component, 0, NULL));
    case FROM_STATE:
        return word(emit_word(l, OP_SPECIAL, special->argument, 0, NULL));
    case FROM_CONSTANT:
        return word(constant(l, special->argument));
    case FROM_LANE_MASK:
        return word(lane_mask(l, special->argument));
    default:
        emit(l, OP_POLL, 0, 0, NULL);
        struct value time = emit_wide(l, OP_CLOCK, 0, NULL);
        return special->origin == FROM_CLOCK ? time : word(time.high);
    }
}

bool read_special(struct lowering *l, const struct operand *operand, struct value *value)
{
    for (size_t i = 0; i < COUNT_OF(special_registers); i++) {
        if (token_is(operand->name, special_registers[i].name)) {
            *value = read_register(l, &special_registers[i], operand->component);
            return true;
        }
    }
    return false;
}
