#include "rnn_network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDEST = 2 * HIDDEN,
    PROJECTION = 8,
};

static cudnnRNNDataDescriptor_t describe_sequences(const struct network_shape *shape, int width,
                                                   double fill, size_t *count)
{
    cudnnRNNDataDescriptor_t data;
    assert_ok(cudnnCreateRNNDataDescriptor(&data));
    assert_ok(cudnnSetRNNDataDescriptor(data, CUDNN_DATA_DOUBLE, shape->layout, STEPS, BATCH, width,
                                        shape->lengths, &fill));
    bool is_packed = shape->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    for (int i = 0; i < BATCH; i++)
        *count += (size_t)width * (is_packed ? shape->lengths[i] : STEPS);
    return data;
}

static cudnnTensorDescriptor_t describe_states(const struct network_shape *shape, int width,
                                               size_t *count)
{
    cudnnTensorDescriptor_t tensor;
    int passes = shape->layers * shape->directions;
    assert_ok(cudnnCreateTensorDescriptor(&tensor));
    assert_ok(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_DOUBLE, 3,
                                         (int[]){passes, BATCH, width},
                                         (int[]){BATCH * width, width, 1}));
    *count = (size_t)passes * BATCH * width;
    return tensor;
}

static void describe(struct network *n)
{
    const struct network_shape *shape = &n->shape;
    assert_ok(cudnnCreateRNNDescriptor(&n->rnn));
    assert_ok(cudnnSetRNNDescriptor_v8(
        n->rnn, CUDNN_RNN_ALGO_STANDARD, shape->cell, shape->bias, shape->directions - 1,
        shape->skips_input, CUDNN_DATA_DOUBLE, CUDNN_DATA_DOUBLE, CUDNN_DEFAULT_MATH, n->input_size,
        HIDDEN, shape->projected, shape->layers, n->dropout, CUDNN_RNN_PADDED_IO_ENABLED));
    if (shape->clip > 0)
        assert_ok(cudnnRNNSetClip_v9(n->rnn, CUDNN_RNN_CLIP_MINMAX, -shape->clip, shape->clip));
    n->x = describe_sequences(shape, n->input_size, 0, &n->counts[X]);
    n->y = describe_sequences(shape, shape->directions * shape->projected, FILL, &n->counts[Y]);
    n->h = describe_states(shape, shape->projected, &n->counts[HX]);
    n->c = describe_states(shape, HIDDEN, &n->counts[CX]);
    if (shape->cell != CUDNN_LSTM)
        n->counts[CX] = 0;
    n->counts[HY] = n->counts[HX];
    n->counts[CY] = n->counts[CX];
    assert_ok(cudnnGetRNNWeightSpaceSize(n->handle, n->rnn, &n->weights_size));
    n->counts[WEIGHTS] = n->weights_size / sizeof(double);
    assert_ok(cudnnGetRNNTempSpaceSizes(n->handle, n->rnn, CUDNN_FWD_MODE_TRAINING, n->x,
                                        &n->workspace_size, &n->reserve_size));
    observe(n->weights_size);
    /* For uneven sequences, any sizes will do that the calls then accept. */
    if (shape->lengths[BATCH - 1] < STEPS)
        return;
    observe(n->workspace_size);
    observe(n->reserve_size);
}

void network_seed(const struct network *n)
{
    assert_ok(cudnnSetDropoutDescriptor(n->dropout, n->handle, n->shape.dropout,
                                        n->shape.dropout > 0 ? n->states : NULL, n->states_size,
                                        1));
}

struct network *network_create(struct network_shape shape)
{
    /* NVIDIA's are slow to make. */
    static cudnnHandle_t handle;
    if (!handle)
        assert_ok(cudnnCreate(&handle));
    assert_ok(cudnnSetStream(handle, stream));
    struct network *n = calloc(1, sizeof *n);
    n->shape = shape;
    n->input_size = shape.skips_input ? HIDDEN : 3;
    n->handle = handle;
    assert_ok(cudnnCreateDropoutDescriptor(&n->dropout));
    assert_ok(cudnnDropoutGetStatesSize(handle, &n->states_size));
    n->states = device_alloc(n->states_size);
    network_seed(n);
    describe(n);
    n->workspace = device_alloc(n->workspace_size);
    n->reserve = device_alloc(n->reserve_size);
    for (int part = 0; part < PARTS; part++) {
        size_t count = n->counts[part] = n->counts[part % GRADIENT];
        assert_true(count <= MOST_VALUES);
        for (size_t i = 0; i < count; i++)
            n->values[part][i] = sin((double)(i * i) + part) / 2;
        n->device[part] = count ? device_copy_of(n->values[part], count * sizeof(double)) : NULL;
    }
    return n;
}

void network_free(struct network *n)
{
    for (int part = 0; part < PARTS; part++)
        device_free(n->device[part]);
    device_free(n->states);
    device_free(n->workspace);
    device_free(n->reserve);
    assert_ok(cudnnDestroyTensorDescriptor(n->h));
    assert_ok(cudnnDestroyTensorDescriptor(n->c));
    assert_ok(cudnnDestroyRNNDataDescriptor(n->x));
    assert_ok(cudnnDestroyRNNDataDescriptor(n->y));
    assert_ok(cudnnDestroyRNNDescriptor(n->rnn));
    assert_ok(cudnnDestroyDropoutDescriptor(n->dropout));
    free(n);
}

cudnnStatus_t network_forward(const struct network *n, cudnnForwardMode_t mode)
{
    double *const *at = n->device;
    bool is_training = mode == CUDNN_FWD_MODE_TRAINING;
    return cudnnRNNForward(n->handle, n->rnn, mode, NULL, n->x, at[X], n->y, at[Y], n->h, at[HX],
                           at[HY], n->c, at[CX], at[CY], n->weights_size, at[WEIGHTS],
                           n->workspace_size, n->workspace, is_training ? n->reserve_size : 0,
                           is_training ? n->reserve : NULL);
}

cudnnStatus_t network_backward_data(const struct network *n)
{
    double *const *at = n->device, *const *d = n->device + GRADIENT;
    return cudnnRNNBackwardData_v8(n->handle, n->rnn, NULL, n->y, at[Y], d[Y], n->x, d[X], n->h,
                                   at[HX], d[HY], d[HX], n->c, at[CX], d[CY], d[CX],
                                   n->weights_size, at[WEIGHTS], n->workspace_size, n->workspace,
                                   n->reserve_size, n->reserve);
}

cudnnStatus_t network_backward_weights(const struct network *n, cudnnWgradMode_t mode)
{
    double *const *at = n->device;
    return cudnnRNNBackwardWeights_v8(n->handle, n->rnn, mode, NULL, n->x, at[X], n->h, at[HX],
                                      n->y, at[Y], n->weights_size, at[GRADIENT + WEIGHTS],
                                      n->workspace_size, n->workspace, n->reserve_size, n->reserve);
}

/* The host's copy of a matrix and its bias, where the library says that they are. */
struct linear {
    const double *matrix, *bias;
    int columns;
};

static struct linear find_linear(const struct network *n, int pass, int id)
{
    cudnnTensorDescriptor_t tensors[2];
    void *addresses[2];
    cudnnDataType_t type;
    int rank, sizes[3] = {0}, strides[3];
    for (int i = 0; i < 2; i++)
        assert_ok(cudnnCreateTensorDescriptor(&tensors[i]));
    assert_ok(cudnnGetRNNWeightParams(n->handle, n->rnn, pass, n->weights_size, n->values[WEIGHTS],
                                      id, tensors[0], &addresses[0], tensors[1], &addresses[1]));
    assert_ok(cudnnGetTensorNdDescriptor(tensors[0], 3, &type, &rank, sizes, strides));
    assert_int_equal(rank, addresses[0] ? 3 : 0);
    for (int i = 0; i < 2; i++)
        assert_ok(cudnnDestroyTensorDescriptor(tensors[i]));
    return (struct linear){addresses[0], addresses[1], sizes[2]};
}

/* With no matrix, the vector goes through as it is. */
static double apply(struct linear linear, int row, const double *vector)
{
    double sum = (linear.bias ? linear.bias[row] : 0) + (linear.matrix ? 0 : vector[row]);
    for (int i = 0; linear.matrix && i < linear.columns; i++)
        sum += linear.matrix[row * linear.columns + i] * vector[i];
    return sum;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static int gates_of(const struct network_shape *shape)
{
    return shape->cell == CUDNN_LSTM ? 4 : shape->cell == CUDNN_GRU ? 3 : 1;
}

static void model_step(const struct network_shape *shape, const struct linear *linears,
                       const double *x, double *h, double *c)
{
    int gates = gates_of(shape);
    double output[HIDDEN], limit = shape->clip > 0 ? shape->clip : INFINITY;
    for (int unit = 0; unit < HIDDEN; unit++) {
        double a[4] = {0}, b[4] = {0}, s[4] = {0};
        for (int i = 0; i < gates; i++) {
            a[i] = apply(linears[i], unit, x);
            b[i] = apply(linears[gates + i], unit, h);
            s[i] = sigmoid(a[i] + b[i]);
        }
        if (shape->cell == CUDNN_LSTM) {
            c[unit] = fmin(fmax(s[1] * c[unit] + s[0] * tanh(a[2] + b[2]), -limit), limit);
            output[unit] = s[3] * tanh(c[unit]);
        } else if (shape->cell == CUDNN_GRU) {
            output[unit] = (1 - s[1]) * tanh(a[2] + s[0] * b[2]) + s[1] * h[unit];
        } else {
            output[unit] = shape->cell == CUDNN_RNN_TANH ? tanh(a[0] + b[0]) : fmax(a[0] + b[0], 0);
        }
    }
    for (int i = 0; i < shape->projected; i++)
        h[i] = apply(linears[PROJECTION], i, output);
}

/* Of a vector among the others. */
static size_t place_of(const struct network_shape *shape, int step, int sequence)
{
    if (shape->layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED)
        return sequence * STEPS + step;
    size_t place = sequence;
    for (int i = 0; i < step * BATCH; i++)
        place += shape->layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED ||
                 i / BATCH < shape->lengths[i % BATCH];
    return place;
}

static void model_sequence(struct network *n, int sequence)
{
    const struct network_shape *shape = &n->shape;
    int length = shape->lengths[sequence];
    size_t projected = shape->projected, width = shape->directions * projected;
    double below[STEPS][WIDEST], above[STEPS][WIDEST] = {0};
    for (int step = 0; step < length; step++)
        memcpy(above[step], n->values[X] + place_of(shape, step, sequence) * n->input_size,
               n->input_size * sizeof(double));
    for (int pass = 0; pass < shape->layers * shape->directions; pass++) {
        int backward = pass % shape->directions;
        if (!backward)
            memcpy(below, above, sizeof below);
        struct linear linears[PROJECTION + 1] = {0};
        for (int id = 0; id <= 2 * gates_of(shape); id++)
            linears[id] = find_linear(n, pass, id);
        size_t state = (size_t)pass * BATCH + sequence;
        double *h = n->values[HY] + state * projected, *c = n->values[CY] + state * HIDDEN;
        for (int count = 0; count < length; count++) {
            int step = backward ? length - 1 - count : count;
            model_step(shape, linears, below[step], h, c);
            memcpy(above[step] + backward * projected, h, projected * sizeof *h);
        }
    }
    for (int step = 0; step < length; step++)
        memcpy(n->values[Y] + place_of(shape, step, sequence) * width, above[step],
               width * sizeof(double));
}

void network_model(struct network *n)
{
    memcpy(n->values[HY], n->values[HX], sizeof n->values[HY]);
    memcpy(n->values[CY], n->values[CX], sizeof n->values[CY]);
    for (size_t i = 0; i < n->counts[Y]; i++)
        n->values[Y][i] = FILL;
    for (int sequence = 0; sequence < BATCH; sequence++)
        model_sequence(n, sequence);
}
