/* cuDNN's recurrent networks: outputs against plain loops, and gradients against differences. */
#include <math.h>
#include <string.h>

#include "rnn_network.h"

static const struct network_shape lstm = {.cell = CUDNN_LSTM,
                                          .bias = CUDNN_RNN_DOUBLE_BIAS,
                                          .layers = 2,
                                          .directions = 1,
                                          .projected = HIDDEN,
                                          .lengths = {STEPS, STEPS, STEPS}};

static void assert_near(double actual, double expected, double tolerance)
{
    if (kernels_run() && !(fabs(actual - expected) <= tolerance))
        fail_msg("%.12g is not %.12g", actual, expected);
}

static void check_outputs(struct network *network)
{
    network_model(network);
    for (int part = Y; part <= CY; part++) {
        double actual[MOST_VALUES];
        device_read(actual, network->device[part], network->counts[part] * sizeof(double));
        for (size_t i = 0; i < network->counts[part]; i++)
            assert_near(actual[i], network->values[part][i], 1e-12);
    }
}

static double dot(const struct network *network, int part, const double *other)
{
    double values[MOST_VALUES], sum = 0;
    device_read(values, network->device[part], network->counts[part] * sizeof(double));
    for (size_t i = 0; i < network->counts[part]; i++)
        sum += values[i] * other[i];
    return sum;
}

/* The loss whose gradients are DY, DHY and DCY, with one input moved along a direction. */
static double loss_at(struct network *network, int input, const double *direction, double step)
{
    double moved[MOST_VALUES], loss = 0;
    size_t size = network->counts[input] * sizeof(double);
    for (size_t i = 0; i < network->counts[input]; i++)
        moved[i] = network->values[input][i] + step * direction[i];
    device_write(network->device[input], moved, size);
    network_seed(network);
    assert_ok(network_forward(network, CUDNN_FWD_MODE_TRAINING));
    assert_ok(cudaStreamSynchronize(stream));
    device_write(network->device[input], network->values[input], size);
    for (int output = Y; output <= CY; output++)
        loss += dot(network, output, network->values[GRADIENT + output]);
    return loss;
}

static void check_gradients(struct network *network)
{
    assert_ok(network_backward_data(network));
    assert_ok(network_backward_weights(network, CUDNN_WGRAD_MODE_ADD));
    assert_ok(cudaStreamSynchronize(stream));
    for (int input = X; input <= WEIGHTS; input++) {
        double direction[MOST_VALUES] = {0}, step = 1e-6;
        for (size_t i = 0; i < network->counts[input]; i++)
            direction[i] = cos(3.0 * (double)(i * i) + input);
        double slope = dot(network, GRADIENT + input, direction);
        /* The weights' gradients are added to what was there. */
        for (size_t i = 0; input == WEIGHTS && i < network->counts[input]; i++)
            slope -= network->values[GRADIENT + input][i] * direction[i];
        double rise = loss_at(network, input, direction, step);
        rise -= loss_at(network, input, direction, -step);
        assert_near(slope, rise / (2 * step), 1e-6);
    }
}

static void check(struct network_shape shape)
{
    struct network *network = network_create(shape);
    assert_ok(network_forward(network, CUDNN_FWD_MODE_INFERENCE));
    assert_ok(cudaStreamSynchronize(stream));
    check_outputs(network);
    assert_ok(network_forward(network, CUDNN_FWD_MODE_TRAINING));
    check_gradients(network);
    network_free(network);
}

static void every_cell_is_right_with_every_kind_of_bias(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    for (shape.cell = CUDNN_RNN_RELU; shape.cell <= CUDNN_GRU; shape.cell++)
        for (shape.bias = CUDNN_RNN_NO_BIAS; shape.bias <= CUDNN_RNN_SINGLE_REC_BIAS; shape.bias++)
            check(shape);
}

static void uneven_sequences_go_both_ways_in_every_layout(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    shape.directions = 2;
    memcpy(shape.lengths, (int[]){STEPS, 2, 1}, sizeof shape.lengths);
    for (shape.cell = CUDNN_LSTM; shape.cell <= CUDNN_GRU; shape.cell++)
        for (shape.layout = 0; shape.layout <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
             shape.layout++)
            check(shape);
}

static void an_lstm_projects_and_clips(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    shape.directions = 2;
    shape.projected = HIDDEN - 1;
    check(shape);
    shape.clip = 0.25;
    check(shape);
}

static void the_first_layer_may_take_its_input_as_it_is(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    shape.skips_input = true;
    check(shape);
}

static void dropout_between_layers_is_only_for_training(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    shape.layers = 3;
    shape.dropout = 0.5f;
    check(shape);

    struct network *network = network_create(shape);
    double sums[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(network_forward(network, CUDNN_FWD_MODE_TRAINING));
        assert_ok(cudaStreamSynchronize(stream));
        sums[i] = dot(network, Y, network->values[GRADIENT + Y]);
    }
    assert_computed(sums[0] != sums[1], true);
    network_free(network);
}

static void a_captured_step_outlives_its_descriptors(void **state)
{
    (void)state;
    struct network_shape shape = lstm;
    shape.lengths[2] = 2;
    struct network *network = network_create(shape);
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(network_forward(network, CUDNN_FWD_MODE_TRAINING));
    assert_ok(network_backward_data(network));
    cudaGraphExec_t graph = finish_capture(stream);
    assert_ok(
        cudnnSetRNNDataDescriptor(network->x, CUDNN_DATA_DOUBLE, 0, 1, 1, 1, (int[]){1}, NULL));
    run_graph(graph);
    check_outputs(network);
    assert_ok(cudaGraphExecDestroy(graph));
    network_free(network);
}

static void what_does_not_suit_the_network_is_refused(void **state)
{
    (void)state;
    struct network *network = network_create(lstm);
    assert_ok(network_forward(network, CUDNN_FWD_MODE_TRAINING));
    size_t *sizes[] = {&network->weights_size, &network->workspace_size, &network->reserve_size};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        --*sizes[i];
        assert_int_equal(network_forward(network, CUDNN_FWD_MODE_TRAINING), CUDNN_STATUS_BAD_PARAM);
        assert_int_equal(network_backward_data(network), CUDNN_STATUS_BAD_PARAM);
        ++*sizes[i];
    }
    assert_int_equal(network_backward_weights(network, CUDNN_WGRAD_MODE_SET),
                     CUDNN_STATUS_NOT_SUPPORTED);

    cudnnTensorDescriptor_t c = network->c;
    network->c = NULL;
    assert_int_equal(network_forward(network, CUDNN_FWD_MODE_TRAINING), CUDNN_STATUS_BAD_PARAM);
    network->c = c;
    assert_ok(cudnnSetRNNDataDescriptor(network->y, CUDNN_DATA_DOUBLE, 0, STEPS, BATCH, HIDDEN,
                                        (int[]){STEPS, STEPS, 1}, NULL));
    assert_int_equal(network_forward(network, CUDNN_FWD_MODE_TRAINING), CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(cudnnGetRNNWeightParams(network->handle, network->rnn, lstm.layers,
                                             network->weights_size, NULL, 0, NULL, NULL, NULL,
                                             NULL),
                     CUDNN_STATUS_BAD_PARAM);
    assert_ok(cudaStreamSynchronize(stream));
    network_free(network);
}

static void descriptors_keep_what_is_good_and_refuse_the_rest(void **state)
{
    (void)state;
    struct network *network = network_create(lstm);
    const int *bad[] = {(int[]){2, 4, 1}, (int[]){3, 2, 1}, (int[]){4, 2, 0}, (int[]){5, 2, 1},
                        NULL};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(cudnnSetRNNDataDescriptor(network->x, CUDNN_DATA_FLOAT,
                                                   CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, 4, 3, 1,
                                                   bad[i], NULL),
                         CUDNN_STATUS_BAD_PARAM);
    cudnnDataType_t type;
    cudnnRNNDataLayout_t layout;
    int steps, batch, width, lengths[BATCH + 1];
    double fill;
    assert_ok(cudnnGetRNNDataDescriptor(network->y, &type, &layout, &steps, &batch, &width,
                                        BATCH + 1, lengths, &fill));
    assert_true(steps == STEPS && batch == BATCH && width == HIDDEN && fill == FILL);
    assert_memory_equal(lengths, ((int[]){STEPS, STEPS, STEPS, 0}), sizeof lengths);

    for (cudnnDataType_t data = 0; data <= CUDNN_DATA_BFLOAT16; data++)
        for (cudnnDataType_t precision = 0; precision <= CUDNN_DATA_INT8; precision++)
            observe(cudnnSetRNNDescriptor_v8(network->rnn, 0, CUDNN_LSTM, 0, 0, 0, data, precision,
                                             0, 3, 5, 5, 1, NULL, 0));
    for (int projected = 0; projected <= 6; projected += 2)
        for (cudnnRNNMode_t cell = CUDNN_LSTM; cell <= CUDNN_GRU + 1; cell++)
            observe(cudnnSetRNNDescriptor_v8(network->rnn, 0, cell, 0, 0, 0, 0, 0, 0, 3, 4,
                                             projected, 1, NULL, 0));
    assert_int_equal(cudnnRNNSetClip_v9(network->rnn, CUDNN_RNN_CLIP_MINMAX, 2, 1),
                     CUDNN_STATUS_BAD_PARAM);
    network_free(network);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(every_cell_is_right_with_every_kind_of_bias),
        RUNTIME_TEST(uneven_sequences_go_both_ways_in_every_layout),
        RUNTIME_TEST(an_lstm_projects_and_clips),
        RUNTIME_TEST(the_first_layer_may_take_its_input_as_it_is),
        RUNTIME_TEST(dropout_between_layers_is_only_for_training),
        RUNTIME_TEST(a_captured_step_outlives_its_descriptors),
        RUNTIME_TEST(what_does_not_suit_the_network_is_refused),
        RUNTIME_TEST(descriptors_keep_what_is_good_and_refuse_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
