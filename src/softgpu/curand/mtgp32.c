/* Saito and Matsumoto's MTGP. Sequences, each with its own parameters, take turns of 256 values. */
#include <curand_mtgp32dc_p_11213.h>

#include "softgpu/curand/distributions.h"

enum {
    LANES = 192,
    LEGACY_LANES = 64,
    TURN = 256,
    STATE_WORDS = 351,
    RING = 512,
};

struct twisters {
    uint64_t position;
    uint32_t rings[LANES][RING];
};

static void seed_ring(uint32_t *ring, const struct mtgp32_params_fast *parameters, uint32_t seed)
{
    uint32_t hidden = parameters->tbl[4] ^ parameters->tbl[8] << 16;
    uint32_t folded = hidden + (hidden >> 16);
    uint32_t filler = (uint8_t)(folded + (folded >> 8)) * 0x01010101u;
    ring[0] = seed;
    for (uint32_t i = 1; i < STATE_WORDS; i++)
        ring[i] = (i == 1 ? hidden : filler) ^ (1812433253 * (ring[i - 1] ^ ring[i - 1] >> 30) + i);
}

static void start(void *state, const struct options *options, uint64_t offset)
{
    (void)offset;
    struct twisters *twisters = state;
    twisters->position = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        seed_ring(twisters->rings[lane], &mtgp32dc_params_fast_11213[lane],
                  (options->seed ^ options->seed >> 32) + lane + 1);
}

/* The sequence's word of this number. Its earlier ones have been taken. */
static uint32_t step(uint32_t *ring, const struct mtgp32_params_fast *parameters, uint32_t at)
{
    uint32_t oldest = (ring[at % RING] & parameters->mask) ^ ring[(at + 1) % RING];
    uint32_t mixed =
        oldest ^ oldest << parameters->sh1 ^ ring[(at + parameters->pos) % RING] >> parameters->sh2;
    uint32_t newest = mixed ^ parameters->tbl[mixed % 16];
    ring[(at + STATE_WORDS) % RING] = newest;

    uint32_t temper = ring[(at + parameters->pos - 1) % RING];
    temper ^= temper >> 16;
    return newest ^ parameters->tmp_tbl[(temper ^ temper >> 8) % 16];
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    struct twisters *twisters = state;
    uint32_t lanes = draw->options.ordering == CURAND_ORDERING_PSEUDO_LEGACY ? LEGACY_LANES : LANES;
    size_t size = value_size(draw->distribution);
    for (uint64_t i = 0; i < draw->count; i++, twisters->position++) {
        uint64_t turn = twisters->position / TURN, lane = turn % lanes;
        uint32_t at = turn / lanes * TURN + twisters->position % TURN;
        convert_word(draw, step(twisters->rings[lane], &mtgp32dc_params_fast_11213[lane], at),
                     values + i * size);
    }
}

const struct engine mtgp32_engine = {
    .state_size = sizeof(struct twisters),
    .start_state = start,
    .fill = fill,
};
