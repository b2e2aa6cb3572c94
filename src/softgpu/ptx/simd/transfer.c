/* Gathers and scatters, and the direct accesses of paths, which need nothing else. */
#include "softgpu/ptx/simd/transfer.h"

#include "softgpu/ptx/path/path.h"

/* Two lanes' 8 bytes in each quad. */
INLINE words gather_pairs(const uint8_t *base, const uint32_t *offsets, unsigned lane)
{
    longs values = {0};
    UNROLLED for (unsigned j = 0; j < WIDTH / 2; j++)
    {
        uint64_t value;
        memcpy(&value, base + offsets[lane + j / 2 * 4 + j % 2], sizeof value);
        values[j] = value;
    }
    return (words)values;
}

INLINE void gather(const uint8_t *base, const uint32_t *offsets, words *const results[4],
                   unsigned bytes)
{
    FOR_EACH_PART (i) {
        unsigned lane = i * WIDTH;
        if (bytes <= 4) {
            results[0][i] = gather_words(base, offsets + lane, bytes);
        } else if (bytes == 8) {
            words first = gather_pairs(base, offsets, lane),
                  second = gather_pairs(base, offsets, lane + 2);
            results[0][i] = IN_QUADS(first, second, 0, 2, 0, 2);
            results[1][i] = IN_QUADS(first, second, 1, 3, 1, 3);
        } else {
            words quads[4];
            UNROLLED for (unsigned j = 0; j < 4; j++) quads[j] =
                load_quads(base, offsets + lane + j, 4);
            transpose_quads(quads);
            UNROLLED for (unsigned j = 0; j < 4; j++) results[j][i] = quads[j];
        }
    }
}

INLINE void scatter(uint8_t *base, const uint32_t *offsets, const words *const data[4],
                    uint32_t lanes, unsigned bytes)
{
    words spread = {0};
    FOR_EACH_PART (i)
        spread |= ((const words *)offsets)[i] ^ offsets[0];
    /* When all lanes write one place, any one of them may win. */
    if (is_zero(spread))
        lanes &= -lanes;
    FOR_EACH_LANE (lane, lanes) {
        uint8_t *host = base + offsets[lane];
        uint32_t small = lane_word(data[0], lane);
        if (bytes <= 4) {
            memcpy(host, &small, bytes);
        } else if (bytes == 8) {
            uint64_t pair = small | (uint64_t)lane_word(data[1], lane) << 32;
            memcpy(host, &pair, bytes);
        } else {
            _mm_storeu_si128((void *)host,
                             _mm_setr_epi32(small, lane_word(data[1], lane),
                                            lane_word(data[2], lane), lane_word(data[3], lane)));
        }
    }
}

#define TRANSFERS(bytes)                                                                           \
    __attribute__((noinline)) const struct op *TABLE(gather##bytes)(                               \
        const struct op *op, uint8_t *rows, struct warp *warp, const uint8_t *base,                \
        const uint32_t *offsets)                                                                   \
    {                                                                                              \
        gather(base, offsets, (words *[]){VECTORS(0), VECTORS(1), VECTORS(2), VECTORS(3)}, bytes); \
        return NEXT;                                                                               \
    }                                                                                              \
    __attribute__((noinline)) const struct op *TABLE(scatter##bytes)(                              \
        const struct op *op, uint8_t *rows, struct warp *warp, uint8_t *base,                      \
        const uint32_t *offsets, uint32_t lanes)                                                   \
    {                                                                                              \
        scatter(base, offsets, (const words *[]){VECTORS(2), VECTORS(3), VECTORS(4), VECTORS(5)},  \
                lanes, bytes);                                                                     \
        return NEXT;                                                                               \
    }                                                                                              \
    HANDLER(run_direct_load##bytes)                                                                \
    {                                                                                              \
        return gatherer(bytes)(op, rows, warp, direct_base(op, warp), ROW(((bytes) + 3) / 4));     \
    }                                                                                              \
    HANDLER(run_direct_store##bytes)                                                               \
    {                                                                                              \
        return scatterer(bytes)(op, rows, warp, direct_base(op, warp), ROW(0), op->block);         \
    }

TRANSFERS(1)
TRANSFERS(2)
TRANSFERS(4)
TRANSFERS(8)
TRANSFERS(16)

HANDLER(run_direct_run4)
{
    load_run4(op, rows, (const void *)direct_base(op, warp));
    return NEXT;
}

HANDLER(run_direct_run8)
{
    load_run8(op, rows, (const void *)direct_base(op, warp));
    return NEXT;
}

HANDLER(run_direct_store_run)
{
    store_run4(op, rows, (void *)direct_base(op, warp));
    return NEXT;
}

#ifdef WINDOW_LANES
HANDLER(run_direct_windows)
{
    const uint8_t *base = direct_base(op, warp);
    words *result = VECTORS(0);
    const uint32_t *starts = ROW(1);
    const words *selectors = VECTORS(2);
    FOR_EACH_PART (i)
        result[i] = pick_from_windows(base, starts + i * WIDTH / WINDOW_LANES, selectors[i]);
    return NEXT;
}
#endif

handler_table TABLE(direct_handlers) = {
    [OP_DIRECT_LOAD1] = run_direct_load1,         [OP_DIRECT_LOAD2] = run_direct_load2,
    [OP_DIRECT_LOAD4] = run_direct_load4,         [OP_DIRECT_LOAD8] = run_direct_load8,
    [OP_DIRECT_LOAD16] = run_direct_load16,       [OP_DIRECT_STORE1] = run_direct_store1,
    [OP_DIRECT_STORE2] = run_direct_store2,       [OP_DIRECT_STORE4] = run_direct_store4,
    [OP_DIRECT_STORE8] = run_direct_store8,       [OP_DIRECT_STORE16] = run_direct_store16,
    [OP_DIRECT_RUN4] = run_direct_run4,           [OP_DIRECT_RUN8] = run_direct_run8,
    [OP_DIRECT_STORE_RUN] = run_direct_store_run,
#ifdef WINDOW_LANES
    [OP_DIRECT_WINDOWS] = run_direct_windows,
#endif
};
