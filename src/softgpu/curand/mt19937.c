/*
 * MT19937, as 8,192 stretches of its one sequence. They take turns of eight values, and each gives
 * the 624 words of a state in an order of cuRAND's own.
 */
#include <string.h>

#include "softgpu/curand/distributions.h"
#include "softgpu/curand/mt19937_jump.h"

enum {
    LANES = 8192,
    TURN = 8,
    TURNS_IN_STATE = MT_WORDS / TURN,
};

/* A jump is slow, so a lane is set up only when its first turn comes. */
struct twisters {
    uint64_t position;
    uint32_t latest_start[MT_WORDS];
    uint32_t states[LANES][MT_WORDS];
};

static void start(void *state, const struct options *options, uint64_t offset)
{
    (void)offset;
    struct twisters *twisters = state;
    uint32_t *words = twisters->latest_start;
    twisters->position = 0;
    words[0] = options->seed;
    for (uint32_t i = 1; i < MT_WORDS; i++)
        words[i] = 1812433253 * (words[i - 1] ^ words[i - 1] >> 30) + i;
}

/* The first turn takes eight scattered words. Then each run of 56 gives seven turns. */
static unsigned word_for(unsigned turn, unsigned place)
{
    static const uint16_t scattered[TURN] = {0, 113, 170, 283, 340, 397, 510, 567};
    static const uint16_t runs[] = {1, 57, 114, 171, 227, 284, 341, 398, 454, 511, 568};
    return turn ? runs[(turn - 1) / 7] + place * 7 + (turn - 1) % 7 : scattered[place];
}

static uint32_t temper(uint32_t word)
{
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
}

static uint32_t next(struct twisters *twisters)
{
    uint64_t position = twisters->position++, turn = position / TURN / LANES;
    unsigned lane = position / TURN % LANES, place = position % TURN;
    uint32_t *state = twisters->states[lane];
    if (!place && !turn) {
        if (lane)
            mt19937_jump(twisters->latest_start);
        memcpy(state, twisters->latest_start, sizeof twisters->latest_start);
    }
    if (!place && turn % TURNS_IN_STATE == 0)
        mt19937_twist(state);
    return temper(state[word_for(turn % TURNS_IN_STATE, place)]);
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    size_t size = value_size(draw->distribution);
    for (uint64_t i = 0; i < draw->count; i++)
        convert_word(draw, next(state), values + i * size);
}

const struct engine mt19937_engine = {
    .state_size = sizeof(struct twisters),
    .start_state = start,
    .fill = fill,
};
