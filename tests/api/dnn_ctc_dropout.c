/* cuDNN's CTC loss against a sum over every path, and its dropout. */
#include <cudnn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

enum {
    STEPS = 5,
    BATCH = 3,
    LETTERS = 3,
    COUNT = STEPS * BATCH * LETTERS,
    PATHS = LETTERS * LETTERS * LETTERS * LETTERS * LETTERS,
};

static const int labels[] = {1, 1, 2, 2, 1}, label_lengths[] = {3, 0, 2};
static const int input_lengths[] = {STEPS, STEPS, STEPS - 1};

static cudnnHandle_t handle;
static cudnnTensorDescriptor_t tensor;
static cudnnCTCLossDescriptor_t loss;
static float activations[COUNT], *input, *costs, *gradients;

static int start(void **state)
{
    set_up(state);
    assert_ok(cudnnCreate(&handle));
    assert_ok(cudnnSetStream(handle, stream));
    assert_ok(cudnnCreateTensorDescriptor(&tensor));
    assert_ok(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_FLOAT, 3,
                                         (int[]){STEPS, BATCH, LETTERS},
                                         (int[]){BATCH * LETTERS, LETTERS, 1}));
    assert_ok(cudnnCreateCTCLossDescriptor(&loss));
    assert_ok(cudnnSetCTCLossDescriptor_v9(loss, CUDNN_DATA_FLOAT, CUDNN_LOSS_NORMALIZATION_SOFTMAX,
                                           CUDNN_CTC_ZERO_OOB_GRADIENTS, 3));
    for (int i = 0; i < COUNT; i++)
        activations[i] = sinf((float)(i * i + 1));
    input = device_copy_of(activations, sizeof activations);
    gradients = device_copy_of(activations, sizeof activations);
    costs = device_copy_of(activations, BATCH * sizeof(float));
    return 0;
}

static int finish(void **state)
{
    device_free(input);
    device_free(gradients);
    device_free(costs);
    assert_ok(cudnnDestroyCTCLossDescriptor(loss));
    assert_ok(cudnnDestroyTensorDescriptor(tensor));
    assert_ok(cudnnDestroy(handle));
    return tear_down(state);
}

/* With one activation moved by a step. */
static double probability(int row, int letter, int moved, double step)
{
    double all[LETTERS], total = 0;
    for (int i = 0, at = row * LETTERS; i < LETTERS; i++, at++)
        total += all[i] = exp(activations[at] + (at == moved ? step : 0));
    return all[letter] / total;
}

static double model_cost(int sequence, int moved, double step)
{
    const int *label = labels;
    for (int i = 0; i < sequence; i++)
        label += label_lengths[i];
    double total = 0;
    for (int path = 0; path < PATHS; path++) {
        int spelt[STEPS], length = 0, rest = path;
        double product = 1;
        for (int t = 0, last = 0; t < input_lengths[sequence]; t++, rest /= LETTERS) {
            if (rest % LETTERS && rest % LETTERS != last)
                spelt[length++] = rest % LETTERS;
            last = rest % LETTERS;
            product *= probability(t * BATCH + sequence, last, moved, step);
        }
        if (!rest && length == label_lengths[sequence] &&
            !memcmp(spelt, label, length * sizeof *label))
            total += product;
    }
    return -log(total);
}

static void check_loss(void)
{
    float actual[COUNT];
    assert_ok(cudaStreamSynchronize(stream));
    device_read(actual, costs, BATCH * sizeof(float));
    for (int i = 0; i < BATCH; i++)
        assert_computed(fabs(actual[i] - model_cost(i, 0, 0)) < 1e-4, true);
    device_read(actual, gradients, sizeof actual);
    for (int i = 0; i < COUNT; i++) {
        int sequence = i / LETTERS % BATCH;
        double slope = (model_cost(sequence, i, 1e-5) - model_cost(sequence, i, -1e-5)) / 2e-5;
        assert_computed(fabs(actual[i] - slope) < 1e-4, true);
    }
}

static cudnnStatus_t score_from_host(cudnnCTCLossAlgo_t algorithm, const int *steps, size_t size)
{
    return cudnnCTCLoss(handle, tensor, input, labels, label_lengths, steps, costs, tensor,
                        gradients, algorithm, loss, words, size);
}

static void labels_may_come_from_the_host(void **state)
{
    (void)state;
    for (cudnnCTCLossAlgo_t algorithm = 0; algorithm < 2; algorithm++) {
        size_t size;
        assert_ok(cudnnGetCTCLossWorkspaceSize(handle, tensor, tensor, labels, label_lengths,
                                               input_lengths, algorithm, loss, &size));
        assert_in_range(size, 1, WORD_COUNT * sizeof *words);
        assert_ok(score_from_host(algorithm, input_lengths, size));
        assert_int_equal(score_from_host(algorithm, input_lengths, size / 2),
                         CUDNN_STATUS_BAD_PARAM);
        assert_int_equal(score_from_host(algorithm, (int[]){STEPS, STEPS + 1, 1}, 2 * size),
                         CUDNN_STATUS_BAD_PARAM);
        check_loss();
    }
    assert_int_equal(cudnnGetCTCLossWorkspaceSize(
                         handle, tensor, tensor, (int[300]){0}, (int[]){300, 0, 0}, input_lengths,
                         CUDNN_CTC_LOSS_ALGO_DETERMINISTIC, loss, &(size_t){0}),
                     CUDNN_STATUS_NOT_SUPPORTED);
}

static void labels_on_the_device_may_be_captured(void **state)
{
    (void)state;
    int *given[] = {device_copy_of(labels, sizeof labels),
                    device_copy_of(label_lengths, sizeof label_lengths),
                    device_copy_of(input_lengths, sizeof input_lengths)};
    size_t size;
    assert_ok(cudnnGetCTCLossWorkspaceSize_v8(handle, 0, loss, tensor, tensor, &size));
    assert_in_range(size, 1, WORD_COUNT * sizeof *words);
    observe(size);
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (size_t lack = 0; lack < 2; lack++)
        assert_int_equal(cudnnCTCLoss_v8(handle, 0, loss, tensor, input, given[0], given[1],
                                         given[2], costs, tensor, gradients, size - lack, words),
                         lack ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS);
    cudaGraphExec_t graph = finish_capture(stream);
    run_graph(graph);
    check_loss();
    assert_ok(cudaGraphExecDestroy(graph));
    for (size_t i = 0; i < sizeof given / sizeof *given; i++)
        device_free(given[i]);
}

static void each_way_to_set_a_loss_resets_what_it_leaves_out(void **state)
{
    (void)state;
    cudnnDataType_t type;
    cudnnLossNormalizationMode_t normalization;
    cudnnCTCGradMode_t mode;
    int longest;
    assert_ok(cudnnSetCTCLossDescriptorEx(loss, CUDNN_DATA_DOUBLE, CUDNN_LOSS_NORMALIZATION_SOFTMAX,
                                          CUDNN_PROPAGATE_NAN));
    assert_int_equal(cudnnSetCTCLossDescriptor(loss, CUDNN_DATA_HALF), CUDNN_STATUS_NOT_SUPPORTED);
    assert_ok(cudnnGetCTCLossDescriptor_v9(loss, &type, &normalization, &mode, &longest));
    assert_true(type == CUDNN_DATA_DOUBLE && mode == CUDNN_CTC_SKIP_OOB_GRADIENTS && !longest);
    assert_ok(cudnnSetCTCLossDescriptor(loss, CUDNN_DATA_FLOAT));
    assert_ok(cudnnGetCTCLossDescriptor_v9(loss, &type, &normalization, &mode, &longest));
    assert_true(normalization == CUDNN_LOSS_NORMALIZATION_NONE && !mode);
}

/* Returns a bit for each element that was kept, which must have been scaled. */
static uint64_t mask_of(cudnnStatus_t status)
{
    float actual[COUNT];
    uint64_t mask = 0;
    assert_ok(status);
    assert_ok(cudaStreamSynchronize(stream));
    device_read(actual, gradients, sizeof actual);
    for (int i = 0; i < COUNT; i++) {
        mask |= (uint64_t)(actual[i] != 0) << i;
        assert_computed(actual[i] == 0 || actual[i] == 4 * activations[i], true);
    }
    return mask;
}

static uint64_t next_mask(cudnnDropoutDescriptor_t dropout, size_t size)
{
    return mask_of(
        cudnnDropoutForward(handle, dropout, tensor, input, tensor, gradients, words, size));
}

static void dropout_goes_on_from_its_states(void **state)
{
    (void)state;
    cudnnDropoutDescriptor_t first, second;
    size_t states_size, size;
    assert_ok(cudnnCreateDropoutDescriptor(&first));
    assert_ok(cudnnCreateDropoutDescriptor(&second));
    assert_ok(cudnnDropoutGetStatesSize(handle, &states_size));
    assert_ok(cudnnDropoutGetReserveSpaceSize(tensor, &size));
    void *states = device_alloc(states_size), *kept;
    assert_int_equal(cudnnSetDropoutDescriptor(first, handle, 0.75f, states, states_size - 1, 5),
                     CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(
        cudnnDropoutForward(handle, first, tensor, input, tensor, gradients, words, size),
        CUDNN_STATUS_BAD_PARAM);

    assert_ok(cudnnSetDropoutDescriptor(first, handle, 0.75f, states, states_size, 5));
    uint64_t one = next_mask(first, size), two = next_mask(first, size);
    assert_computed(one != two && abs(__builtin_popcountll(one) - COUNT / 4) < 10, true);
    assert_computed(
        mask_of(cudnnDropoutBackward(handle, first, tensor, input, tensor, gradients, words, size)),
        two);
    assert_int_equal(
        cudnnDropoutForward(handle, first, tensor, input, tensor, gradients, words, size - 1),
        CUDNN_STATUS_BAD_PARAM);

    assert_ok(cudnnSetDropoutDescriptor(first, handle, 0.75f, states, states_size, 5));
    assert_computed(next_mask(first, size), one);
    assert_ok(cudnnRestoreDropoutDescriptor(second, handle, 0.75f, states, states_size, 0));
    assert_computed(next_mask(second, size), two);

    float rate;
    unsigned long long seed;
    assert_ok(cudnnSetDropoutDescriptor(first, handle, 0.25f, NULL, 0, 9));
    assert_ok(cudnnGetDropoutDescriptor(first, handle, &rate, &kept, &seed));
    assert_true(rate == 0.25f && kept == states && seed == 9);
    assert_ok(cudnnDestroyDropoutDescriptor(first));
    assert_ok(cudnnDestroyDropoutDescriptor(second));
    device_free(states);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(labels_may_come_from_the_host, start, finish),
        cmocka_unit_test_setup_teardown(labels_on_the_device_may_be_captured, start, finish),
        cmocka_unit_test_setup_teardown(each_way_to_set_a_loss_resets_what_it_leaves_out, start,
                                        finish),
        cmocka_unit_test_setup_teardown(dropout_goes_on_from_its_states, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
