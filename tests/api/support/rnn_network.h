/* A small recurrent network of doubles in the fixture's stream, and a model of it in plain loops.
 */
#pragma once

#include <cudnn.h>

#include "fixture.h"

enum {
    STEPS = 4,
    BATCH = 3,
    HIDDEN = 5,
    MOST_VALUES = 2048,
    FILL = 7, /* of the output's padding */
};

/* The inputs, then the outputs, and then the gradient of each. */
enum {
    X,
    HX,
    CX,
    WEIGHTS,
    Y,
    HY,
    CY,
    GRADIENT,
    PARTS = 2 * GRADIENT,
};

struct network_shape {
    cudnnRNNMode_t cell;
    cudnnRNNBiasMode_t bias;
    cudnnRNNDataLayout_t layout;
    int layers, directions, projected, lengths[BATCH];
    bool skips_input;
    float dropout;
    double clip; /* either way, unless it is 0 */
};

struct network {
    struct network_shape shape;
    int input_size;
    cudnnHandle_t handle;
    cudnnDropoutDescriptor_t dropout;
    cudnnRNNDescriptor_t rnn;
    cudnnRNNDataDescriptor_t x, y;
    cudnnTensorDescriptor_t h, c;
    size_t states_size, weights_size, workspace_size, reserve_size;
    void *states, *workspace, *reserve;

    /* Each starts with the same uneven values on both sides. */
    size_t counts[PARTS];
    double values[PARTS][MOST_VALUES], *device[PARTS];
};

struct network *network_create(struct network_shape shape);
void network_free(struct network *network);

/* Takes dropout back to its first mask. */
void network_seed(const struct network *network);

cudnnStatus_t network_forward(const struct network *network, cudnnForwardMode_t mode);
cudnnStatus_t network_backward_data(const struct network *network);
cudnnStatus_t network_backward_weights(const struct network *network, cudnnWgradMode_t mode);

/* Replaces the host's values of the outputs with those of inference. */
void network_model(struct network *network);
