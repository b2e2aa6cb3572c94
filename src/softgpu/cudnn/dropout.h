/* Dropout's descriptor, and the masks that its generator gives. */
#pragma once

#include "softgpu/cudnn/work.h"

enum {
    /* A generator's state is the two halves of its seed, and how many masks it has given. */
    DROPOUT_STATE_VALUES = 3,
};

struct cudnnDropoutStruct {
    float rate;
    void *states;
};

struct work_operand dropout_states(const struct cudnnDropoutStruct *dropout);

/* Copies the state as the key of a new mask, and advances it. */
void dropout_draw(double *state, double *key);

/* Applies a key's mask, from this place in it on: zeroes some values, and scales the others. */
void dropout_apply(float rate, const double *key, uint64_t place, double *values, uint64_t count);
