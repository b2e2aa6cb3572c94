#include "softgpu/curand/lanes.h"

#include "softgpu/curand/distributions.h"

static uint64_t turns_in(const struct draw *draw)
{
    return is_from_normal(draw->distribution) ? draw->count / 2 : draw->count;
}

void lanes_advance(struct cursor *cursor, const struct draw *draw)
{
    cursor->offset += turns_in(draw);
}

static uint32_t next_large_poisson(struct lane *lane, lane_step *step, const struct draw *draw)
{
    lane->has_spare = !lane->has_spare;
    if (!lane->has_spare)
        return poisson_from_normal(draw, lane->spare);
    uint32_t words[2];
    float pair[2];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = step(lane->state);
    normal_pair(draw, words, pair);
    lane->spare = pair[1];
    return poisson_from_normal(draw, pair[0]);
}

void lanes_fill(struct lane *lanes, uint32_t count, lane_step *step, const struct draw *draw,
                uint8_t *values)
{
    struct recipe recipe = recipe_for(draw);
    bool keeps_spare = draw->distribution == POISSON && draw->method == BY_NORMAL;
    size_t size = value_size(draw->distribution) * (keeps_spare ? 1 : recipe.values);
    struct lane *lane = &lanes[draw->cursor.offset % count];
    for (uint64_t turns = turns_in(draw); turns--; values += size) {
        if (keeps_spare) {
            *(uint32_t *)values = next_large_poisson(lane, step, draw);
        } else {
            uint32_t words[MOST_RECIPE_WORDS];
            for (unsigned i = 0; i < recipe.words; i++)
                words[i] = step(lane->state);
            convert_words(draw, words, values);
        }
        if (++lane == lanes + count)
            lane = lanes;
    }
}
