/*
 * Checks an access with an affine address once, for every lane of every block, and replaces it with
 * a direct one. One that could fault in any block is left as it is, to be checked as it runs.
 */
#include "softgpu/ptx/path/walker.h"

enum {
    PREFETCH_AHEAD = 4096,
    MAX_PREFETCH_BYTES = 1024,
    CACHED_BYTES = 64 * 1024, /* a launch that reads no more probably finds it in the cache */
};

struct target {
    uint8_t *host; /* where the offsets count from, in block 0 */
    int32_t stride;
    int64_t room;    /* the bytes that the span has from there on, in every block */
    uint32_t extent; /* the bytes from there to the end of the last lane's */
    bool global;
    uint32_t offsets[WARP_SIZE];
};

struct request {
    uint16_t low, high;
    unsigned bytes, alignment;
    bool writes;
};

static bool span_around(struct walker *w, enum space space, uint64_t address, struct ptx_span *span)
{
    const struct ptx_executor *executor = w->warp.executor;
    if (space == SPACE_GENERIC)
        return find_span(&w->warp, address, span);
    *span = space == SPACE_SHARED
                ? (struct ptx_span){0, executor->shared_bytes, executor->shared, true}
                : (struct ptx_span){0, executor->local_bytes, w->warp.local, true};
    return address < span->size;
}

/* Yields the lowest address and the lanes' offsets from it. Inactive lanes repeat the one before.
 */
static bool spread_lanes(const struct walker *w, const struct op *op, struct request request,
                         uint64_t *lowest, uint64_t *extent, uint32_t offsets[WARP_SIZE])
{
    const uint32_t *low = w->samples[request.low], *high = w->samples[request.high];
    uint64_t addresses[WARP_SIZE], least = UINT64_MAX, greatest = 0, bits = 0;
    uint64_t width = op->variant == SPACE_GENERIC ? UINT64_MAX : UINT32_MAX;
    for (unsigned lane = 0, from = __builtin_ctz(w->warp.active); lane < WARP_SIZE; lane++) {
        from = w->warp.active >> lane & 1 ? lane : from;
        addresses[lane] = (lane_pair(low, high, from) + (int32_t)op->immediate) & width;
        least = min_u64(least, addresses[lane]);
        greatest = max_u64(greatest, addresses[lane]);
        bits |= addresses[lane];
    }
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        offsets[lane] = (uint32_t)(addresses[lane] - least);
    *lowest = least;
    *extent = greatest - least;
    return bits % request.alignment == 0 && *extent <= INT32_MAX;
}

static bool locate(struct walker *w, const struct op *op, struct request request,
                   struct target *target)
{
    uint64_t stride, lowest, extent;
    struct ptx_span span;
    if (!pair_stride(w, request.low, request.high, &stride) ||
        stride != (uint64_t)(int32_t)stride || stride % request.alignment ||
        (stride && op->variant != SPACE_GENERIC) ||
        !spread_lanes(w, op, request, &lowest, &extent, target->offsets) ||
        !span_around(w, op->variant, lowest, &span) || (request.writes && !span.writable))
        return false;
    target->stride = (int32_t)stride;
    int64_t typical = (int64_t)(lowest - span.address);
    int64_t first = typical - w->blocks_before * target->stride,
            last = typical + w->blocks_after * target->stride;
    target->room = (int64_t)span.size - (first > last ? first : last);
    if (first < 0 || last < 0 || target->room < (int64_t)(extent + request.bytes))
        return false;
    target->extent = (uint32_t)(extent + request.bytes);
    target->host = span.host + first;
    target->global = op->variant == SPACE_GENERIC && lowest >> 32 < WINDOW_SHARED;
    if (op->variant == SPACE_LOCAL) {
        target->room = 0;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            target->offsets[lane] += lane * w->warp.executor->local_bytes;
    }
    return true;
}

static bool is_run(const struct walker *w, const struct target *target, unsigned bytes)
{
    uint32_t strays = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        strays |= target->offsets[lane] ^ lane * bytes;
    return !strays && w->warp.active == ALL_LANES;
}

/* Neighbouring lanes mostly read neighbouring bytes, which one load and a shuffle can fetch. */
static void fit_windows(struct walker *w, struct layout *layout)
{
    unsigned lanes = w->kernel->cpu->window_lanes;
    if (!lanes || layout->bytes > 4)
        return;
    const uint32_t *offsets = w->samples[layout->offsets];
    uint16_t starts = new_symbol(w, KNOWN), selectors = new_symbol(w, KNOWN);
    uint32_t unused = (uint32_t)(UINT64_MAX << 8 * layout->bytes);
    for (unsigned first = 0; first < WARP_SIZE; first += lanes) {
        uint32_t start = UINT32_MAX;
        for (unsigned lane = first; lane < first + lanes; lane++)
            start = (uint32_t)min_u64(start, offsets[lane]);
        w->samples[starts][first / lanes] = start;
        for (unsigned lane = first; lane < first + lanes; lane++) {
            if (offsets[lane] - start > 8 * lanes - layout->bytes)
                return;
            w->samples[selectors][lane] =
                ((offsets[lane] - start) * 0x01010101 + 0x03020100) | unused;
        }
    }
    layout->starts = starts;
    layout->selectors = selectors;
}

static struct layout layout_of(struct walker *w, const struct target *target, unsigned bytes)
{
    for (unsigned i = 0; i < w->layout_count && i < RECENT_LAYOUTS; i++)
        if (w->layouts[i].bytes == bytes &&
            memcmp(w->samples[w->layouts[i].offsets], target->offsets, ROW_BYTES) == 0)
            return w->layouts[i];
    struct layout layout = {.offsets = new_symbol(w, KNOWN), .bytes = (uint16_t)bytes};
    memcpy(w->samples[layout.offsets], target->offsets, ROW_BYTES);
    fit_windows(w, &layout);
    return w->layouts[w->layout_count++ % RECENT_LAYOUTS] = layout;
}

/* A window holds more than its lanes asked for, and that must be in the span too. */
static bool can_use_windows(const struct walker *w, const struct target *target,
                            struct layout layout)
{
    unsigned lanes = w->kernel->cpu->window_lanes;
    for (unsigned window = 0; layout.starts && window < WARP_SIZE / lanes; window++)
        if ((int64_t)w->samples[layout.starts][window] + 8 * lanes > target->room)
            return false;
    return layout.starts;
}

static struct step direct_step(const struct walker *w, enum code code, unsigned results,
                               unsigned sources, const struct target *target)
{
    struct step step = make_step(w, code, results, sources);
    step.op.immediate = (uint32_t)target->stride;
    step.op.block = w->warp.active;
    memcpy(step.op.operands + DIRECT_HOST_OPERAND, &target->host, sizeof target->host);
    return step;
}

/* What ld.global.nc reads does not change during the launch, so one reading serves every block. */
static void load_now(struct walker *w, const struct step *load, const struct target *target,
                     unsigned bytes)
{
    for (unsigned i = 0; i < load->facts.results; i++) {
        uint16_t result = load->op.operands[i];
        w->symbols[result].certainty = KNOWN;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            const uint8_t *place = target->host + target->offsets[lane] + 4 * i;
            uint32_t word = place[0];
            if (bytes >= 4)
                memcpy(&word, place, sizeof word);
            else if (bytes == 2)
                word |= (uint32_t)place[1] << 8;
            w->samples[result][lane] = word;
        }
    }
}

/* A block has too much to do for the CPU to see the next one's misses coming. */
static void add_prefetch(struct walker *w, const struct target *target)
{
    int64_t stride = target->stride, distance = stride < 0 ? -stride : stride;
    if (distance * (w->blocks_before + w->blocks_after) <= CACHED_BYTES ||
        target->extent > MAX_PREFETCH_BYTES ||
        (uintptr_t)target->host - w->prefetched + CACHE_LINE / 2 < CACHE_LINE)
        return;
    w->prefetched = (uintptr_t)target->host;
    struct target ahead = {
        .host = (uint8_t *)(w->prefetched + stride * (PREFETCH_AHEAD / distance + 2)),
        .stride = target->stride};
    struct step step = direct_step(w, OP_PREFETCH, 0, 0, &ahead);
    step.op.variant = (uint16_t)((target->extent + CACHE_LINE - 1) / CACHE_LINE);
    add_step(w, &step);
}

bool add_direct_load(struct walker *w, const struct step *load)
{
    bool halves = load->facts.code == OP_LOAD_HALVES;
    unsigned size = halves ? 2 : load->facts.code - OP_LOAD1, bytes = 1U << size,
             results = load->facts.results;
    const uint16_t *address = load->op.operands + results;
    struct target target;
    if (!locate(w, &load->op,
                (struct request){address[0], address[1], bytes, halves ? 2 : bytes, false},
                &target))
        return false;
    if (!target.stride && target.global && load->facts.access == ACCESS_UNCHANGING) {
        load_now(w, load, &target, bytes);
        return true;
    }
    add_prefetch(w, &target);
    struct step step;
    if ((bytes == 4 || bytes == 8) && is_run(w, &target, bytes)) {
        step = direct_step(w, bytes == 4 ? OP_DIRECT_RUN4 : OP_DIRECT_RUN8, results, 0, &target);
    } else {
        struct layout layout = layout_of(w, &target, bytes);
        bool windows = can_use_windows(w, &target, layout);
        step = direct_step(w, windows ? OP_DIRECT_WINDOWS : OP_DIRECT_LOAD1 + size, results,
                           1 + windows, &target);
        step.op.operands[results] = windows ? layout.starts : layout.offsets;
        step.op.operands[results + 1] = windows ? layout.selectors : 0;
    }
    memcpy(step.op.operands, load->op.operands, results * sizeof *address);
    add_step(w, &step);
    return true;
}

bool add_direct_store(struct walker *w, const struct step *store, bool may_hold)
{
    unsigned size = store->facts.code - OP_STORE1, bytes = 1U << size;
    const uint16_t *sources = store->op.operands;
    struct target target;
    if (!locate(w, &store->op, (struct request){sources[0], sources[1], bytes, bytes, true},
                &target) ||
        (may_hold && !target.global))
        return false;
    bool run = bytes == 4 && is_run(w, &target, bytes);
    struct step step = direct_step(w, run ? OP_DIRECT_STORE_RUN : OP_DIRECT_STORE1 + size, 0,
                                   store->facts.sources, &target);
    step.op.operands[0] = run && !may_hold ? 0 : layout_of(w, &target, bytes).offsets;
    memcpy(step.op.operands + 2, sources + 2, (store->facts.sources - 2) * sizeof *sources);
    if (may_hold) {
        struct step hold = step;
        hold.facts.code = OP_DIRECT_HOLD;
        hold.op.run = w->kernel->cpu->handlers[OP_DIRECT_HOLD];
        hold.op.variant = (uint16_t)bytes;
        add_step(w, &hold);
    }
    add_step(w, &step);
    return true;
}
