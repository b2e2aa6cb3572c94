/* XORWOW's and MRG32k3a's layout: sequences take turns, each giving a value or a normal pair. */
#pragma once

#include "softgpu/curand/engine.h"

struct lane {
    uint32_t state[6];
    bool has_spare; /* the second of the normal pair that a Poisson value came from */
    float spare;
};

typedef uint32_t lane_step(uint32_t state[6]);

void lanes_advance(struct cursor *cursor, const struct draw *draw);
void lanes_fill(struct lane *lanes, uint32_t count, lane_step *step, const struct draw *draw,
                uint8_t *values);
