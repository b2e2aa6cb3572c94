/* Marsaglia's xorwow: a shift register of five words, and a counter. */
#include <pthread.h>
#include <string.h>

#include "softgpu/curand/lanes.h"

enum {
    LANES = 4096,
    WORDS = 5,
    COUNTER = WORDS,
    INCREMENT = 362437,
    LANE_DISTANCE_BITS = 67,
    SEED_DISTANCE = 3133713, /* between the lanes of the seeded ordering */
};

/* Entry n is what 2 to the n steps make of each of the register's bits. */
static uint32_t jumps[LANE_DISTANCE_BITS + 1][WORDS * 32][WORDS];

static uint32_t step(uint32_t state[6])
{
    uint32_t oldest = state[0] ^ state[0] >> 2, newest = state[WORDS - 1];
    for (size_t i = 0; i < WORDS - 1; i++)
        state[i] = state[i + 1];
    state[WORDS - 1] = newest ^ newest << 4 ^ oldest ^ oldest << 1;
    state[COUNTER] += INCREMENT;
    return state[WORDS - 1] + state[COUNTER];
}

static void jump(uint32_t words[WORDS], unsigned power)
{
    uint32_t sum[WORDS] = {0};
    for (unsigned word = 0; word < WORDS; word++)
        for (uint32_t bits = words[word]; bits; bits &= bits - 1)
            for (unsigned i = 0; i < WORDS; i++)
                sum[i] ^= jumps[power][word * 32 + __builtin_ctz(bits)][i];
    memcpy(words, sum, sizeof sum);
}

static void find_jumps(void)
{
    for (unsigned bit = 0; bit < WORDS * 32; bit++) {
        uint32_t state[6] = {0};
        state[bit / 32] = UINT32_C(1) << bit % 32;
        step(state);
        memcpy(jumps[0][bit], state, sizeof jumps[0][bit]);
    }
    for (unsigned power = 1; power < COUNT_OF(jumps); power++) {
        memcpy(jumps[power], jumps[power - 1], sizeof *jumps);
        for (unsigned bit = 0; bit < WORDS * 32; bit++)
            jump(jumps[power][bit], power - 1);
    }
}

/* Marsaglia's starting values, with the seed mixed in as cuRAND does. */
static struct lane seeded(uint64_t seed, uint64_t steps)
{
    uint32_t low = ((uint32_t)seed ^ 0xaad26b49u) * 1099087573u;
    uint32_t high = ((uint32_t)(seed >> 32) ^ 0xf7dcefddu) * 2591861531u;
    struct lane lane = {.state = {123456789 + low, 362436069 ^ low, 521288629 + high,
                                  88675123 ^ high, 5783321 + low, 6615241 + low + high}};
    lane.state[COUNTER] += (uint32_t)steps * INCREMENT;
    for (; steps; steps &= steps - 1)
        jump(lane.state, __builtin_ctzll(steps));
    return lane;
}

static void start(void *state, const struct options *options, uint64_t offset)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_jumps);
    struct lane *lanes = state;
    for (uint64_t i = 0; i < LANES; i++) {
        if (!i || options->ordering == CURAND_ORDERING_PSEUDO_SEEDED) {
            lanes[i] = seeded(options->seed + i * SEED_DISTANCE, offset / LANES);
        } else {
            lanes[i] = lanes[i - 1];
            jump(lanes[i].state, LANE_DISTANCE_BITS);
        }
    }
    for (uint64_t i = 0; i < offset % LANES; i++)
        step(lanes[i].state);
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    lanes_fill(state, LANES, step, draw, values);
}

const struct engine xorwow_engine = {
    .state_size = LANES * sizeof(struct lane),
    .start_state = start,
    .advance = lanes_advance,
    .fill = fill,
};
