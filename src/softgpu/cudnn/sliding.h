/* A window that slides over the planes of a tensor, as in convolution and pooling. */
#pragma once

#include "softgpu/cudnn/tensor.h"

enum {
    MOST_AXES = 3,
    IN_PADDING = -1,
};

struct sliding {
    int axes;
    int64_t window[MOST_AXES], strides[MOST_AXES], dilations[MOST_AXES];
    int64_t before[MOST_AXES], after[MOST_AXES]; /* padding */

    /* Set by sliding_fit. */
    int64_t input[MOST_AXES], output[MOST_AXES];
    int64_t inputs, taps, positions; /* the elements of a plane, of the window, and of the result */
};

/* From the arguments of the older calls. The window and the dilations may be NULL, for all 1. */
cudnnStatus_t sliding_describe(struct sliding *sliding, int axes, const int *window,
                               const int *padding, const int *strides, const int *dilations);

/* Notes the sizes of the planes, which the first two dimensions count. */
cudnnStatus_t sliding_fit(struct sliding *sliding, const struct tensor *input,
                          const struct tensor *output);

/* Whether the output has a value for each window that fits, and no other. Pooling allows any size.
 */
bool sliding_is_exact(const struct sliding *sliding);

/* For each tap, and within it each of these positions: the place in the plane, or IN_PADDING. */
void sliding_sources(const struct sliding *sliding, int64_t first, int64_t count, int32_t *sources);
