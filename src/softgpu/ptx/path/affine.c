/*
 * Finds the values that grow evenly with %ctaid.x. Sums and products are affine modulo their width.
 * Widening or comparing one needs proof that it wraps in no block, which its two ends give.
 */
#include "softgpu/ptx/path/walker.h"

/* Of a value over every active lane of every block. */
struct bounds {
    int64_t least, greatest;
};

bool is_uniform(const struct walker *w, unsigned symbol, uint32_t *value)
{
    if (!is_known(w, symbol))
        return false;
    uint32_t differences = 0;
    *value = w->samples[symbol][__builtin_ctz(w->warp.active)];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        differences |= w->samples[symbol][lane] ^ *value;
    if (!differences || w->warp.active == ALL_LANES)
        return !differences;
    FOR_EACH_LANE (lane, w->warp.active)
        if (w->samples[symbol][lane] != *value)
            return false;
    return true;
}

static bool is_affine(const struct walker *w, unsigned symbol)
{
    return w->symbols[symbol].certainty <= AFFINE;
}

static uint32_t stride_of(const struct walker *w, unsigned symbol)
{
    return (uint32_t)w->symbols[symbol].stride;
}

static struct bounds over_blocks(const struct walker *w, struct bounds typical, int32_t stride)
{
    int64_t first = -w->blocks_before * stride, last = w->blocks_after * stride;
    return (struct bounds){typical.least + (stride < 0 ? last : first),
                           typical.greatest + (stride < 0 ? first : last)};
}

/* Fails if the word is not affine, or wraps. */
static bool word_bounds(const struct walker *w, unsigned symbol, bool is_signed,
                        struct bounds *bounds)
{
    if (!is_affine(w, symbol))
        return false;
    uint32_t bias = is_signed ? UINT32_C(1) << 31 : 0, least = UINT32_MAX, greatest = 0;
    FOR_EACH_LANE (lane, w->warp.active) {
        uint32_t biased = w->samples[symbol][lane] ^ bias;
        least = biased < least ? biased : least;
        greatest = biased > greatest ? biased : greatest;
    }
    struct bounds all =
        over_blocks(w, (struct bounds){least, greatest}, (int32_t)stride_of(w, symbol));
    *bounds = (struct bounds){all.least - bias, all.greatest - bias};
    return all.least >= 0 && all.greatest <= UINT32_MAX;
}

bool pair_stride(const struct walker *w, unsigned low, unsigned high, uint64_t *stride)
{
    if (low && w->symbols[high].low == low) {
        *stride = w->symbols[high].stride;
        return true;
    }
    struct bounds bounds;
    *stride = (uint64_t)(int32_t)stride_of(w, low);
    return is_known(w, high) && (is_known(w, low) || word_bounds(w, low, false, &bounds));
}

/* Only for pairs from 0 to 2^62, which mean the same whether they are signed or not. */
static bool pair_bounds(const struct walker *w, unsigned low, unsigned high, struct bounds *bounds)
{
    uint64_t stride, least = UINT64_MAX, greatest = 0;
    if (!pair_stride(w, low, high, &stride) || stride != (uint64_t)(int32_t)stride)
        return false;
    FOR_EACH_LANE (lane, w->warp.active) {
        uint64_t value = lane_pair(w->samples[low], w->samples[high], lane);
        least = min_u64(least, value);
        greatest = max_u64(greatest, value);
    }
    if (greatest >> 62)
        return false;
    *bounds = over_blocks(w, (struct bounds){(int64_t)least, (int64_t)greatest}, (int32_t)stride);
    return bounds->least >= 0;
}

/* Finds which of two factors is one number throughout, and yields the other. */
static bool split_product(const struct walker *w, const uint16_t *sources, unsigned *other,
                          uint32_t *factor)
{
    for (unsigned side = 0; side < 2; side++) {
        *other = sources[side];
        if (is_affine(w, *other) && is_uniform(w, sources[!side], factor))
            return true;
    }
    return false;
}

static bool product_stride(const struct walker *w, const uint16_t *sources, uint32_t *stride)
{
    unsigned other;
    uint32_t factor = 0;
    bool constant = is_known(w, sources[0]) && is_known(w, sources[1]);
    if (!constant && !split_product(w, sources, &other, &factor))
        return false;
    *stride = constant ? 0 : stride_of(w, other) * factor;
    return true;
}

/* The bits below a stride's lowest never change, so logic on them alone leaves the stride. */
static bool logic_stride(const struct walker *w, const uint16_t *sources, uint32_t *stride)
{
    bool side = is_known(w, sources[0]);
    if (!is_affine(w, sources[side]) || !is_known(w, sources[!side]))
        return false;
    uint32_t bits = 0;
    FOR_EACH_LANE (lane, w->warp.active)
        bits |= w->samples[sources[!side]][lane];
    *stride = stride_of(w, sources[side]);
    return bits < (*stride & -*stride);
}

static bool right_shift_stride(const struct walker *w, const uint16_t *sources, bool is_signed,
                               uint32_t *stride)
{
    struct bounds bounds;
    uint32_t amount;
    if (!is_uniform(w, sources[1], &amount) || amount > 31 ||
        !word_bounds(w, sources[0], is_signed, &bounds))
        return false;
    bool constant = bounds.least >> amount == bounds.greatest >> amount;
    *stride = constant ? 0 : (uint32_t)((int32_t)stride_of(w, sources[0]) >> amount);
    return constant || !low_bits(stride_of(w, sources[0]), amount);
}

/* Whether a comparison has the same outcome in every block, because its sides never meet. */
static bool is_decided(const struct walker *w, enum code code, const uint16_t *sources)
{
    struct bounds a, b;
    bool is_signed = code == OP_LESS_S || code == OP_AT_MOST_S;
    if (code >= OP_EQUAL64 ? !pair_bounds(w, sources[0], sources[1], &a) ||
                                 !pair_bounds(w, sources[2], sources[3], &b)
                           : !word_bounds(w, sources[0], is_signed, &a) ||
                                 !word_bounds(w, sources[1], is_signed, &b))
        return false;
    bool less =
        code == OP_LESS_U || code == OP_LESS_S || code == OP_LESS64_U || code == OP_LESS64_S;
    bool at_most = code == OP_AT_MOST_U || code == OP_AT_MOST_S;
    return a.greatest < b.least + at_most || b.greatest < a.least + less;
}

static bool word_result_stride(const struct walker *w, enum code code, const uint16_t *sources,
                               uint32_t *stride)
{
    uint32_t amount;
    *stride = 0;
    switch (code) {
    case OP_ADD:
    case OP_SUB:
        *stride = stride_of(w, sources[0]) + (code == OP_ADD ? 1 : -1) * stride_of(w, sources[1]);
        return is_affine(w, sources[0]) && is_affine(w, sources[1]);
    case OP_MUL:
        return product_stride(w, sources, stride);
    case OP_MAD:
        if (!is_affine(w, sources[2]) || !product_stride(w, sources, stride))
            return false;
        *stride += stride_of(w, sources[2]);
        return true;
    case OP_AND:
        return logic_stride(w, sources, &amount);
    case OP_OR:
    case OP_XOR:
        return logic_stride(w, sources, stride);
    case OP_FIELD:
        return is_known(w, sources[0]) && is_known(w, sources[1]) &&
               logic_stride(w, sources + 1, stride);
    case OP_SHL:
        if (!is_affine(w, sources[0]) || !is_uniform(w, sources[1], &amount))
            return false;
        *stride = amount < 32 ? stride_of(w, sources[0]) << amount : 0;
        return true;
    case OP_SHR_U:
    case OP_SHR_S:
        return right_shift_stride(w, sources, code == OP_SHR_S, stride);
    default:
        return ((code >= OP_EQUAL && code <= OP_AT_MOST_S) ||
                (code >= OP_EQUAL64 && code <= OP_LESS64_S)) &&
               is_decided(w, code, sources);
    }
}

static bool wide_product_stride(const struct walker *w, const uint16_t *sources, bool is_signed,
                                uint64_t *stride)
{
    unsigned other;
    uint32_t factor;
    struct bounds bounds;
    if (!split_product(w, sources, &other, &factor) || !word_bounds(w, other, is_signed, &bounds))
        return false;
    *stride =
        (uint64_t)(int32_t)stride_of(w, other) * (is_signed ? (uint64_t)(int32_t)factor : factor);
    return true;
}

static bool pair_product_stride(const struct walker *w, const uint16_t *sources, uint64_t *stride)
{
    for (unsigned side = 0; side <= 2; side += 2) {
        uint32_t low, high;
        if (is_uniform(w, sources[side], &low) && is_uniform(w, sources[side + 1], &high) &&
            pair_stride(w, sources[2 - side], sources[3 - side], stride)) {
            *stride *= low | (uint64_t)high << 32;
            return true;
        }
    }
    return false;
}

static bool pair_result_stride(const struct walker *w, enum code code, const uint16_t *sources,
                               uint64_t *stride)
{
    uint64_t second;
    uint32_t amount;
    switch (code) {
    case OP_MUL_WIDE_U:
    case OP_MUL_WIDE_S:
        return wide_product_stride(w, sources, code == OP_MUL_WIDE_S, stride);
    case OP_ADD64:
    case OP_SUB64:
        if (!pair_stride(w, sources[0], sources[1], stride) ||
            !pair_stride(w, sources[2], sources[3], &second))
            return false;
        *stride += code == OP_ADD64 ? second : -second;
        return true;
    case OP_MUL64:
        return pair_product_stride(w, sources, stride);
    case OP_SHL64:
        if (!is_uniform(w, sources[2], &amount) || !pair_stride(w, sources[0], sources[1], stride))
            return false;
        *stride = amount < 64 ? *stride << amount : 0;
        return true;
    default:
        return false;
    }
}

void refine(struct walker *w, const struct step *step)
{
    const uint16_t *results = step->op.operands, *sources = results + step->facts.results;
    struct symbol_facts *first = &w->symbols[results[0]];
    uint32_t stride;
    uint64_t wide;
    if (step->facts.results == 1 && word_result_stride(w, step->facts.code, sources, &stride)) {
        *first = (struct symbol_facts){.certainty = stride ? AFFINE : KNOWN, .stride = stride};
    } else if (step->facts.results == 2 &&
               pair_result_stride(w, step->facts.code, sources, &wide)) {
        *first =
            (struct symbol_facts){.certainty = wide ? AFFINE : KNOWN, .stride = (uint32_t)wide};
        w->symbols[results[1]] = (struct symbol_facts){
            .certainty = wide ? SAMPLED : KNOWN, .low = results[0], .stride = wide};
    }
}
