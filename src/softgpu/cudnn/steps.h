/* Work that is a list of convolutions and pointwise steps: a graph, or one of the older calls. */
#pragma once

#include "softgpu/cudnn/convolution.h"
#include "softgpu/cudnn/pointwise.h"
#include "softgpu/cudnn/work.h"

enum {
    MOST_STEPS = 8,
    STEP_OPERANDS = 3,
};

struct step {
    enum {
        STEP_CONVOLUTION, /* operands: x, w, y. Scales: alpha, beta. */
        STEP_POINTWISE,   /* operands and scales: a, b. Its result comes third. */
    } kind;
    int operands[STEP_OPERANDS]; /* places among the work's. A step with no b names a twice. */
    int result;                  /* a place among those three */
    double scales[2];
    union {
        struct convolution convolution;
        struct pointwise pointwise;
    };
};

struct steps {
    struct work work;
    double constants[MOST_WORK_OPERANDS]; /* what each temporary's first element starts as */
    int count;
    struct step steps[MOST_STEPS];
};

/* The result is function(a_scale * a, b_scale * b). A scale of 0 hides even NaN. */
struct step step_pointwise(struct pointwise function, int a, double a_scale, int b, double b_scale,
                           int result);

/* Checks that the step's operands belong together, and adds it. */
cudnnStatus_t steps_add(struct steps *steps, struct step step);

cudnnStatus_t steps_submit(cudnnHandle_t handle, struct steps *steps);
