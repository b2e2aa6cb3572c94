/*
 * Vector loads and stores, for when every active lane points into one span and is aligned.
 * Anything else, faults included, is left to the code that works a lane at a time.
 */
#include "softgpu/ptx/simd/transfer.h"

enum {
    PREFETCH_DISTANCE = 4096
};

/* The lanes whose low address word is first + n, for n up to room, reach base + n. */
struct reach {
    uint8_t *base;
    uint32_t first;
    int64_t room;
};

struct access {
    const words *low, *high;
    enum space space;
    uint32_t lanes, offset;
    unsigned bytes, alignment;
    bool writes;
};

/* The memory around one lane's address, as far as the address's high word stays the same. */
INLINE struct reach reach_around(const struct op *op, struct warp *warp, struct access access,
                                 unsigned lane)
{
    struct ptx_executor *executor = warp->executor;
    if (access.space == SPACE_SHARED)
        return (struct reach){executor->shared, -access.offset,
                              (int64_t)executor->shared_bytes - access.bytes};
    if (access.space == SPACE_LOCAL)
        return (struct reach){warp->local, -access.offset,
                              (int64_t)executor->local_bytes - access.bytes};
    uint32_t low = lane_word(access.low, lane);
    uint64_t address =
        (low | (uint64_t)lane_word(access.high, lane) << 32) + (int32_t)access.offset;
    struct ptx_span *span = &executor->spans[op->hint];
    if (__builtin_expect(address - span->address >= span->size, false) &&
        !find_span(warp, address, span))
        return (struct reach){.room = -1};
    if (access.writes && !span->writable)
        return (struct reach){.room = -1};
    uint64_t into = address - span->address, before = min_u64(into, low);
    uint64_t after = min_u64(span->size - into, (UINT64_C(1) << 32) - low);
    return (struct reach){span->host + (into - before), low - (uint32_t)before,
                          (int64_t)(before + after) - access.bytes};
}

/* Returns the first lane's address if all lanes follow each other in a known span, else NULL. */
INLINE uint8_t *locate_run(const struct op *op, const struct warp *warp, struct access access)
{
    uint32_t low = lane_word(access.low, 0), length = WARP_SIZE * access.bytes;
    if (access.lanes != ALL_LANES ||
        (uint64_t)lane_word(access.low, WARP_SIZE - 1) - low != length - access.bytes)
        return NULL;
    words stray = {0}, high = splat(lane_word(access.high, 0));
    FOR_EACH_PART (i)
        stray |= ((access.low[i] - lane_numbers(i) * access.bytes) ^ low) | (access.high[i] ^ high);
    uint64_t address = (low | (uint64_t)high[0] << 32) + (int32_t)access.offset;
    if (!is_zero(stray) || address % access.bytes)
        return NULL;
    const struct ptx_executor *executor = warp->executor;
    if (access.space == SPACE_SHARED)
        return (uint64_t)(uint32_t)address + length <= executor->shared_bytes
                   ? executor->shared + (uint32_t)address
                   : NULL;
    const struct ptx_span *span = &executor->spans[op->hint];
    if (access.space != SPACE_GENERIC || (access.writes && !span->writable) ||
        !range_within(address, length, span->address, span->size))
        return NULL;
    return span->host + (address - span->address);
}

INLINE bool locate_lanes(struct warp *warp, struct reach reach, struct access access, unsigned lane,
                         struct places *places)
{
    if (reach.room < 0)
        return false;
    words low = splat(lane_word(access.low, lane)), high = splat(lane_word(access.high, lane));
    words stray = {0}, farthest = {0}, bits = {0}, *offsets = (words *)places->offsets;
    FOR_EACH_PART (i) {
        words own = access.low[i], other_page = access.high[i] ^ high;
        if (access.lanes != ALL_LANES) {
            words active = expand_mask(access.lanes, i);
            own = choose(active, own, low);
            other_page &= active;
        }
        offsets[i] = own - reach.first;
        farthest = greatest(farthest, offsets[i]);
        bits |= own + access.offset;
        stray |= other_page;
    }
    if (!is_zero(stray | (bits & (access.alignment - 1)) |
                 (words)(farthest > (uint32_t)reach.room)))
        return false;
    if (access.space == SPACE_LOCAL)
        FOR_EACH_PART (i)
            offsets[i] += lane_numbers(i) * warp->executor->local_bytes;
    places->base = reach.base;
    /* Reading the offsets back from memory is faster than taking them out of vectors. */
    __asm__("" : "+m"(places->offsets));
    return true;
}

INLINE const uint8_t *place_of(const struct places *places, unsigned lane)
{
    return places->base + places->offsets[lane];
}

INLINE struct access describe(const struct op *op, const uint8_t *rows, const struct warp *warp,
                              unsigned bytes, bool writes)
{
    unsigned at = writes ? 0 : (bytes + 3) / 4;
    return (struct access){VECTORS(at),   VECTORS(at + 1), op->variant, warp->active,
                           op->immediate, bytes,           bytes,       writes};
}

INLINE bool locate(const struct op *op, struct warp *warp, struct access access,
                   struct places *places)
{
    unsigned lane = __builtin_ctz(access.lanes);
    return locate_lanes(warp, reach_around(op, warp, access, lane), access, lane, places);
}

INLINE const struct op *load(const struct op *op, uint8_t *rows, struct warp *warp, unsigned bytes,
                             unsigned alignment)
{
    struct access access = describe(op, rows, warp, bytes, false);
    struct places *places = &warp->executor->places[0];
    access.alignment = alignment;
    if (!locate(op, warp, access, places))
        return alignment == bytes ? access_by_lane(op, rows, warp, bytes, false)
                                  : load_halves_by_lane(op, rows, warp);
    return gatherer(bytes)(op, rows, warp, places->base, places->offsets);
}

INLINE const struct op *store(const struct op *op, uint8_t *rows, struct warp *warp, unsigned bytes)
{
    struct places *places = &warp->executor->places[0];
    if (!locate(op, warp, describe(op, rows, warp, bytes, true), places))
        return access_by_lane(op, rows, warp, bytes, true);
    return scatterer(bytes)(op, rows, warp, places->base, places->offsets, warp->active);
}

/* Never inlined, so that the handlers for runs, below, need no stack frame. */
#define ACCESS_HANDLERS(bytes)                            \
    __attribute__((noinline)) HANDLER(run_gather##bytes)  \
    {                                                     \
        return load(op, rows, warp, bytes, bytes);        \
    }                                                     \
    __attribute__((noinline)) HANDLER(run_scatter##bytes) \
    {                                                     \
        return store(op, rows, warp, bytes);              \
    }

ACCESS_HANDLERS(1)
ACCESS_HANDLERS(2)
ACCESS_HANDLERS(4)
ACCESS_HANDLERS(8)
ACCESS_HANDLERS(16)

/* Handlers are too long for the CPU to see the next miss coming. A prefetch never faults. */
INLINE void prefetch_beyond(const void *host)
{
    __builtin_prefetch((const void *)((uintptr_t)host + PREFETCH_DISTANCE));
    __builtin_prefetch((const void *)((uintptr_t)host + PREFETCH_DISTANCE + ROW_BYTES / 2));
}

HANDLER(run_load_halves)
{
    return load(op, rows, warp, 4, 2);
}

/* Every quad reads the same four shared words, as it does for a broadcast or an mma's columns. */
INLINE bool load_repeated_quad(const struct op *op, uint8_t *rows,
                               const struct ptx_executor *executor)
{
    typedef uint32_t quad __attribute__((vector_size(16)));
    words first = repeat_quad(ROW(1)), differences = {0};
    FOR_EACH_PART (i)
        differences |= VECTORS(1)[i] ^ first;
    first += op->immediate;
    if (!is_zero(differences | (first & 3) | (words)(first >= (executor->shared_bytes & ~3U))))
        return false;
    quad values;
    UNROLLED for (unsigned i = 0; i < 4; i++) values[i] =
        *(const uint32_t *)(executor->shared + (ROW(1)[i] + op->immediate));
    words *result = VECTORS(0);
    FOR_EACH_PART (i)
        result[i] = repeat_quad(&values);
    return true;
}

HANDLER(run_load4)
{
    const unaligned_words *run = (void *)locate_run(op, warp, describe(op, rows, warp, 4, false));
    if (!run)
        return op->variant == SPACE_SHARED && load_repeated_quad(op, rows, warp->executor)
                   ? NEXT
                   : run_gather4(op, rows, warp);
    prefetch_beyond(run);
    load_run4(op, rows, run);
    return NEXT;
}

HANDLER(run_load8)
{
    const unaligned_words *run = (void *)locate_run(op, warp, describe(op, rows, warp, 8, false));
    if (!run)
        return run_gather8(op, rows, warp);
    load_run8(op, rows, run);
    return NEXT;
}

HANDLER(run_store4)
{
    unaligned_words *run = (void *)locate_run(op, warp, describe(op, rows, warp, 4, true));
    if (!run)
        return run_scatter4(op, rows, warp);
    store_run4(op, rows, run);
    return NEXT;
}

/* Comes before the store itself, with its operands, and skips it if it takes over. */
HANDLER(run_hold)
{
    if (!begin_holding(warp->executor, warp->active))
        return NEXT;
    struct access access = describe(op, rows, warp, op->variant, true);
    struct places *places = &warp->executor->places[0];
    access.space = SPACE_GENERIC;
    if (!locate(op, warp, access, places) ||
        warp->executor->spans[op->hint].address >> 32 >= WINDOW_SHARED)
        return hold_by_lane(op, rows, warp);
    hold_lanes(op, rows, warp->executor, places->base, places->offsets, warp->active);
    return op + 2;
}

HANDLER(run_load_matrix)
{
    unsigned count = op->variant >> MATRIX_COUNT_SHIFT;
    struct access access = {VECTORS(4),
                            VECTORS(5),
                            op->variant & SPACE_MASK,
                            ALL_LANES >> (WARP_SIZE - 8 * count),
                            op->immediate,
                            16,
                            16,
                            false};
    struct places *places = &warp->executor->places[0];
    if (!locate(op, warp, access, places))
        return matrix_by_lane(op, rows, warp, false);
    for (unsigned matrix = 0; matrix < count; matrix++) {
        words *result = VECTORS(matrix);
        FOR_EACH_PART (i)
            result[i] = load_quads(places->base, places->offsets + 8 * matrix + i * QUADS, 1);
    }
    return NEXT;
}

HANDLER(run_copy)
{
    words partial = {0};
    FOR_EACH_PART (i)
        partial |= VECTORS(3)[i] ^ 16;
    struct places *from = &warp->executor->places[0], *to = from + 1;
    /* Row 0 is always zero. */
    struct access source = {VECTORS(0), VECTORS(1), SPACE_GENERIC, warp->active, op->immediate,
                            16,         16,         false};
    struct access target = {VECTORS(2), (const words *)rows, SPACE_SHARED, warp->active, 0, 16, 16,
                            true};
    if (op->variant != 16 || !is_zero(partial) || !locate(op, warp, source, from) ||
        !locate(op, warp, target, to))
        return copy_by_lane(op, rows, warp);
    FOR_EACH_LANE (lane, warp->active)
        _mm_storeu_si128((void *)(to->base + to->offsets[lane]),
                         _mm_loadu_si128((const void *)place_of(from, lane)));
    return NEXT;
}

handler_table TABLE(access_handlers) = {
    [OP_LOAD1] = run_gather1,
    [OP_LOAD2] = run_gather2,
    [OP_LOAD4] = run_load4,
    [OP_LOAD8] = run_load8,
    [OP_LOAD16] = run_gather16,
    [OP_STORE1] = run_scatter1,
    [OP_STORE2] = run_scatter2,
    [OP_STORE4] = run_store4,
    [OP_STORE8] = run_scatter8,
    [OP_STORE16] = run_scatter16,
    [OP_LOAD_MATRIX] = run_load_matrix,
    [OP_LOAD_HALVES] = run_load_halves,
    [OP_HOLD] = run_hold,
    [OP_COPY] = run_copy,
};
