/* L'Ecuyer's MRG32k3a: the difference of two recurrences of three words each. */
#include <string.h>

#include "softgpu/curand/distributions.h"
#include "softgpu/curand/lanes.h"

enum {
    LANES = 81920,
    LEGACY_LANES = 4096,
    LANE_DISTANCE_BITS = 76,
};

#define FIRST_MODULUS ((uint64_t)MRG_MODULUS)
#define SECOND_MODULUS UINT64_C(4294944443)

/* Some number of steps of one recurrence. */
struct jump {
    uint64_t modulus;
    uint32_t columns[3][3];
};

static const struct jump single_steps[2] = {
    {FIRST_MODULUS, {{0, 0, FIRST_MODULUS - 810728}, {1, 0, 1403580}, {0, 1, 0}}},
    {SECOND_MODULUS, {{0, 0, SECOND_MODULUS - 1370589}, {1, 0, 0}, {0, 1, 527612}}},
};

static uint32_t step(uint32_t s[6])
{
    uint32_t first = (1403580 * (uint64_t)s[1] + 810728 * (FIRST_MODULUS - s[0])) % FIRST_MODULUS;
    uint32_t second =
        (527612 * (uint64_t)s[5] + 1370589 * (SECOND_MODULUS - s[3])) % SECOND_MODULUS;
    memcpy(s, (uint32_t[]){s[1], s[2], first, s[4], s[5], second}, 6 * sizeof *s);
    return first - second + (first > second ? 0 : MRG_MODULUS);
}

static void apply(const struct jump *jump, uint32_t words[3])
{
    uint64_t sums[3] = {0};
    for (size_t column = 0; column < 3; column++)
        for (size_t row = 0; row < 3; row++)
            sums[row] =
                (sums[row] + (uint64_t)jump->columns[column][row] * words[column]) % jump->modulus;
    for (size_t row = 0; row < 3; row++)
        words[row] = sums[row];
}

static struct jump twice(struct jump jump)
{
    struct jump result = jump;
    for (size_t column = 0; column < 3; column++)
        apply(&jump, result.columns[column]);
    return result;
}

/* L'Ecuyer's starting value, with any seed but 0 mixed in as cuRAND does. */
static struct lane seeded(uint64_t seed)
{
    const uint64_t factors[2] = {(uint32_t)seed ^ 0x55555555u, seed >> 32 ^ 0xaaaaaaaau};
    struct lane lane = {0};
    for (size_t i = 0; i < COUNT_OF(lane.state); i++)
        lane.state[i] = 12345 * (seed ? factors[i % 2] : 1) % single_steps[i / 3].modulus;
    return lane;
}

static uint32_t lane_count(const struct options *options)
{
    return options->ordering == CURAND_ORDERING_PSEUDO_LEGACY ? LEGACY_LANES : LANES;
}

static void start(void *state, const struct options *options, uint64_t offset)
{
    struct lane *lanes = state;
    uint32_t count = lane_count(options);
    struct jump jumps[2] = {single_steps[0], single_steps[1]};
    lanes[0] = seeded(options->seed);
    for (size_t half = 0; half < 2; half++) {
        uint64_t steps = offset / count;
        for (unsigned bit = 0; bit < LANE_DISTANCE_BITS; bit++, steps /= 2) {
            if (steps % 2)
                apply(&jumps[half], &lanes[0].state[3 * half]);
            jumps[half] = twice(jumps[half]);
        }
    }
    for (uint32_t i = 1; i < count; i++) {
        lanes[i] = lanes[i - 1];
        for (size_t half = 0; half < 2; half++)
            apply(&jumps[half], &lanes[i].state[3 * half]);
    }
    for (uint64_t i = 0; i < offset % count; i++)
        step(lanes[i].state);
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    lanes_fill(state, lane_count(&draw->options), step, draw, values);
}

const struct engine mrg32k3a_engine = {
    .state_size = LANES * sizeof(struct lane),
    .start_state = start,
    .advance = lanes_advance,
    .fill = fill,
};
