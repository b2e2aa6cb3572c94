/*
 * Philox4x32-10, of Salmon and others. Sequences take turns, each giving a group of four values.
 * A sequence moves on only when its group's last value has been taken.
 */
#include <string.h>

#include "softgpu/curand/distributions.h"

enum {
    LANES = 65536,
    GROUP = 4,
    ROUNDS = 10,
};

static void encipher(uint64_t key, uint32_t lane, uint64_t counter, uint32_t block[4])
{
    uint32_t a = counter, b = counter >> 32, c = lane, d = 0, keys[2] = {key, key >> 32};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t left = UINT64_C(0xd2511f53) * a, right = UINT64_C(0xcd9e8d57) * c;
        a = right >> 32 ^ b ^ keys[0];
        b = right;
        c = left >> 32 ^ d ^ keys[1];
        d = left;
        keys[0] += 0x9e3779b9;
        keys[1] += 0xbb67ae85;
    }
    memcpy(block, (uint32_t[]){a, b, c, d}, 4 * sizeof *block);
}

static void start_cursor(struct cursor *cursor)
{
    cursor->lane = cursor->offset / GROUP % LANES;
    /* cuRAND keeps its place in the first group until an offset is set. */
    if (cursor->offset)
        cursor->phase = cursor->offset % GROUP;
}

static void start_state(void *state, const struct options *options, uint64_t offset)
{
    (void)options;
    uint64_t *counters = state, groups = offset / GROUP;
    for (uint32_t lane = 0; lane < LANES; lane++)
        counters[lane] = groups / LANES + (lane < groups % LANES);
}

/* cuRAND counts groups into the offset, though it reads that as a number of values. */
static void advance(struct cursor *cursor, const struct draw *draw)
{
    uint64_t groups = (cursor->phase + draw->count) / GROUP;
    cursor->offset += groups;
    cursor->lane = (cursor->lane + groups) % LANES;
    cursor->phase = (cursor->phase + draw->count) % GROUP;
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    uint64_t *counters = state;
    struct recipe recipe = recipe_for(draw);
    size_t size = value_size(draw->distribution), blocks = recipe.words / recipe.values;
    uint32_t lane = draw->cursor.lane, phase = draw->cursor.phase;
    for (uint64_t left = draw->count; left; lane = (lane + 1) % LANES, phase = 0) {
        uint32_t words[2 * GROUP];
        _Alignas(double) uint8_t group[GROUP * sizeof(double)];
        for (size_t i = 0; i < blocks; i++)
            encipher(draw->options.seed, lane, counters[lane] + i, &words[i * GROUP]);
        for (size_t i = 0; i < GROUP; i += recipe.values)
            convert_words(draw, &words[i * blocks], &group[i * size]);
        uint64_t taken = min_u64(GROUP - phase, left);
        values = mempcpy(values, &group[phase * size], taken * size);
        left -= taken;
        if (phase + taken == GROUP)
            counters[lane] += blocks;
    }
}

const struct engine philox_engine = {
    .state_size = LANES * sizeof(uint64_t),
    .start_cursor = start_cursor,
    .start_state = start_state,
    .advance = advance,
    .fill = fill,
};
