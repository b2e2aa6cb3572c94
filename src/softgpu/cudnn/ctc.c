/* The connectionist temporal classification loss. Label 0 is the blank. */
#include "softgpu/cudnn/work.h"

#include <math.h>
#include <string.h>

#include "api/cudnn/ctc.h"
#include "softgpu/driver/memory/memory.h"

enum {
    /* The longest that the deterministic algorithm takes. */
    LONGEST_LABEL = 255,
};

enum {
    PROBABILITIES,
    COSTS,
    GRADIENTS,
    WORKSPACE,
    SUMS, /* of one sequence's paths, from each end */
};

/* The dimensions. */
enum {
    STEPS,
    BATCH,
    LETTERS,
};

struct cudnnCTCLossStruct {
    cudnnDataType_t type;
    cudnnLossNormalizationMode_t normalization;
    cudnnCTCGradMode_t unreachable;
    int longest_label;
};

struct loss {
    struct work work;
    struct cudnnCTCLossStruct settings;
    bool is_on_device;
    uint64_t device_labels, device_label_lengths, device_input_lengths;
    int given[]; /* otherwise: the labels' lengths, the inputs' lengths, and the labels */
};

/* One sequence. Its states are the letters of its label, with a blank on each side of each. */
struct sample {
    const int *label;
    int64_t states, steps, letters;
    int64_t stride; /* from one step to the next */
    double *logs;   /* of probabilities */
    double *gradients;
};

PLAIN_DESCRIPTOR(CTCLoss)

cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t loss, cudnnDataType_t type,
                                           cudnnLossNormalizationMode_t normalization,
                                           cudnnCTCGradMode_t unreachable, int longest_label)
{
    if (!loss)
        return CUDNN_STATUS_BAD_PARAM;
    if (type != CUDNN_DATA_FLOAT && type != CUDNN_DATA_DOUBLE)
        return CUDNN_STATUS_NOT_SUPPORTED;
    *loss = (struct cudnnCTCLossStruct){type, normalization, unreachable, longest_label};
    return CUDNN_STATUS_SUCCESS;
}

static double log_add(double a, double b)
{
    double larger = a > b ? a : b;
    return larger == -INFINITY ? larger : larger + log1p(exp(-fabs(a - b)));
}

static void take_logs(const struct loss *loss, double *values, int64_t letters)
{
    bool is_softmax = loss->settings.normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
    double total = -INFINITY;
    for (int64_t i = 0; is_softmax && i < letters; i++)
        total = log_add(total, values[i]);
    for (int64_t i = 0; i < letters; i++)
        values[i] = is_softmax ? values[i] - total : log(values[i]);
}

static int letter_of(const struct sample *sample, int64_t state)
{
    return state % 2 ? sample->label[state / 2] : 0;
}

/*
 * For each step and state, the log of the probability of all the paths that lead there, from the
 * start (a way of 1) or from the end (-1), before that step's own letter.
 */
static void sum_paths(const struct sample *sample, int way, double *sums)
{
    int64_t states = sample->states;
    for (int64_t count = 0; count < sample->steps; count++) {
        int64_t step = way > 0 ? count : sample->steps - 1 - count;
        for (int64_t passed = 0; passed < states; passed++) {
            int64_t state = way > 0 ? passed : states - 1 - passed;
            double sum = !count && passed < 2 ? 0 : -INFINITY;
            for (int64_t hop = 0; count && hop <= 2 && hop <= passed; hop++) {
                int64_t from = state - way * hop;
                int letter = letter_of(sample, from);
                if (hop < 2 || letter != letter_of(sample, state))
                    sum = log_add(sum, sums[(step - way) * states + from] +
                                           sample->logs[(step - way) * sample->stride + letter]);
            }
            sums[step * states + state] = sum;
        }
    }
}

static void score(const struct sample *sample, double *sums, double *cost)
{
    double *before = sums, *after = sums + sample->steps * sample->states, total = -INFINITY;
    sum_paths(sample, 1, before);
    sum_paths(sample, -1, after);
    for (int64_t state = 0; state < sample->states; state++)
        total =
            log_add(total, before[state] + sample->logs[letter_of(sample, state)] + after[state]);
    *cost = -total;
    for (int64_t step = 0; sample->gradients && step < sample->steps; step++) {
        const double *logs = sample->logs + step * sample->stride;
        double *gradients = sample->gradients + step * sample->stride;
        for (int64_t letter = 0; letter < sample->letters; letter++)
            gradients[letter] = exp(logs[letter]);
        for (int64_t state = 0, at = step * sample->states; state < sample->states; state++, at++) {
            int letter = letter_of(sample, state);
            gradients[letter] -= exp(before[at] + logs[letter] + after[at] - total);
        }
    }
}

/* Whether there are steps enough for the label, and for a blank between its repeated letters. */
static bool is_reachable(const struct sample *sample)
{
    int64_t length = sample->states / 2, needed = length;
    for (int64_t i = 1; i < length; i++)
        needed += sample->label[i] == sample->label[i - 1];
    return sample->steps && needed <= sample->steps;
}

static void score_batch(const struct loss *loss, const struct context *context, const int *given,
                        double *const values[])
{
    const int64_t *sizes = loss->work.operands[PROBABILITIES].tensor.sizes;
    int64_t batch = sizes[BATCH], letters = sizes[LETTERS], stride = batch * letters;
    for (int64_t row = 0; row < sizes[STEPS] * batch; row++)
        take_logs(loss, values[PROBABILITIES] + row * letters, letters);
    const int *label = given + 2 * batch;
    for (int64_t i = 0; i < batch && !context->stopped; label += given[i++]) {
        struct sample sample = {label,
                                2 * (int64_t)given[i] + 1,
                                given[batch + i],
                                letters,
                                stride,
                                values[PROBABILITIES] + i * letters,
                                values[GRADIENTS] ? values[GRADIENTS] + i * letters : NULL};
        bool clears =
            is_reachable(&sample) || loss->settings.unreachable == CUDNN_CTC_ZERO_OOB_GRADIENTS;
        for (int64_t step = 0; clears && sample.gradients && step < sizes[STEPS]; step++)
            memset(sample.gradients + step * stride, 0, letters * sizeof(double));
        if (is_reachable(&sample))
            score(&sample, values[SUMS], &values[COSTS][i]);
    }
}

static bool all_within(const int *values, int64_t count, int64_t most)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] < 0 || values[i] > most)
            return false;
    return true;
}

/* A GPU would read out of bounds. */
static bool faults_unless_within(struct context *context, const char *what, const int *values,
                                 int64_t count, int64_t most)
{
    if (all_within(values, count, most))
        return false;
    struct error error;
    fail(&error, "a CTC loss was given %s below 0 or above %lld", what, (long long)most);
    context_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, &error);
    return true;
}

static bool read_device(struct context *context, int *to, uint64_t address, int64_t count)
{
    const uint8_t *bytes = count ? memory_access(context, context->device, "a CTC loss", address,
                                                 count * sizeof *to, false)
                                 : NULL;
    if (bytes)
        memcpy(to, bytes, count * sizeof *to);
    return bytes || !count;
}

static void score_checked(const struct loss *loss, struct context *context, const int *given,
                          double *const values[])
{
    const int64_t *sizes = loss->work.operands[PROBABILITIES].tensor.sizes;
    if (!faults_unless_within(context, "a label", given + 2 * sizes[BATCH],
                              ctc_lengths_of(given, (int)sizes[BATCH]).total, sizes[LETTERS] - 1))
        score_batch(loss, context, given, values);
}

static bool compute(const struct work *work, struct context *context, double *const values[])
{
    const struct loss *loss = (const struct loss *)work;
    if (!loss->is_on_device) {
        score_checked(loss, context, loss->given, values);
        return true;
    }
    const int64_t *sizes = work->operands[PROBABILITIES].tensor.sizes;
    int64_t batch = sizes[BATCH], longest = loss->settings.longest_label;
    int *given = calloc(batch * (2 + longest), sizeof(int));
    if (!given)
        return false;
    bool is_read =
        read_device(context, given, loss->device_label_lengths, batch) &&
        read_device(context, given + batch, loss->device_input_lengths, batch) &&
        !faults_unless_within(context, "a label's length", given, batch, longest) &&
        !faults_unless_within(context, "an input's length", given + batch, batch, sizes[STEPS]) &&
        read_device(context, given + 2 * batch, loss->device_labels,
                    ctc_lengths_of(given, (int)batch).total);
    if (is_read)
        score_checked(loss, context, given, values);
    free(given);
    return true;
}

/* Nothing is kept in the workspace. A program must still bring it, and finds it overwritten. */
static cudnnStatus_t measure(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                             cudnnCTCLossDescriptor_t settings, cudnnTensorDescriptor_t input,
                             cudnnTensorDescriptor_t gradients, int longest_label, size_t *size)
{
    if (!handle || !settings || !input || input->tensor.rank != 3 || !size || longest_label < 0 ||
        (gradients && !tensor_sizes_match(&input->tensor, &gradients->tensor)))
        return CUDNN_STATUS_BAD_PARAM;
    if (algorithm > CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC || input->tensor.type != settings->type ||
        (algorithm == CUDNN_CTC_LOSS_ALGO_DETERMINISTIC && longest_label > LONGEST_LABEL))
        return CUDNN_STATUS_NOT_SUPPORTED;
    *size = input->tensor.sizes[BATCH] * sizeof(double);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                                              cudnnCTCLossDescriptor_t settings,
                                              cudnnTensorDescriptor_t input,
                                              cudnnTensorDescriptor_t gradients, size_t *size)
{
    return measure(handle, algorithm, settings, input, gradients,
                   settings ? settings->longest_label : 0, size);
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t input,
                                           cudnnTensorDescriptor_t gradients, const int *labels,
                                           const int *label_lengths, const int *input_lengths,
                                           cudnnCTCLossAlgo_t algorithm,
                                           cudnnCTCLossDescriptor_t settings, size_t *size)
{
    (void)labels;
    if (!input || input->tensor.rank != 3 || !label_lengths || !input_lengths)
        return CUDNN_STATUS_BAD_PARAM;
    int longest = ctc_lengths_of(label_lengths, (int)input->tensor.sizes[BATCH]).longest;
    return measure(handle, algorithm, settings, input, gradients, longest, size);
}

static cudnnStatus_t submit(cudnnHandle_t handle, struct loss *loss, size_t size,
                            struct work_operand input, void *costs, struct work_operand gradients,
                            void *workspace)
{
    int64_t batch = input.tensor.sizes[BATCH];
    int64_t states = 2 * (int64_t)loss->settings.longest_label + 1;
    struct tensor sums = {CUDNN_DATA_DOUBLE, 3, {2, input.tensor.sizes[STEPS], states}, {0}};
    gradients = work_optional(gradients);
    if (gradients.tensor.rank && loss->settings.normalization != CUDNN_LOSS_NORMALIZATION_SOFTMAX)
        return dnn_refuse("CTC gradients with CUDNN_LOSS_NORMALIZATION_NONE");
    loss->work = (struct work){
        .compute = compute,
        .operands = {
            [PROBABILITIES] = input,
            [COSTS] = work_output(tensor_run(input.tensor.type, batch), costs, 1, 0),
            [GRADIENTS] = gradients,
            [WORKSPACE] = work_output(tensor_run(CUDNN_DATA_DOUBLE, batch), workspace, 1, 0),
            [SUMS] = work_temporary(sums),
        }};
    return work_submit(handle, &loss->work, size);
}

cudnnStatus_t cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                              cudnnCTCLossDescriptor_t settings, cudnnTensorDescriptor_t input,
                              const void *probabilities, const int labels[],
                              const int label_lengths[], const int input_lengths[], void *costs,
                              cudnnTensorDescriptor_t output, void *gradients,
                              size_t workspace_size, void *workspace)
{
    size_t needed;
    cudnnStatus_t status =
        cudnnGetCTCLossWorkspaceSize_v8(handle, algorithm, settings, input, output, &needed);
    if (status)
        return status;
    if (workspace_size < needed || !label_lengths || !input_lengths)
        return CUDNN_STATUS_BAD_PARAM;
    struct loss loss = {.settings = *settings,
                        .is_on_device = true,
                        .device_labels = (uintptr_t)labels,
                        .device_label_lengths = (uintptr_t)label_lengths,
                        .device_input_lengths = (uintptr_t)input_lengths};
    return submit(handle, &loss, sizeof loss, work_input(input->tensor, probabilities), costs,
                  work_update(TENSOR_OF(output), gradients), workspace);
}

cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t input,
                           const void *probabilities, const int labels[], const int label_lengths[],
                           const int input_lengths[], void *costs, cudnnTensorDescriptor_t output,
                           void *gradients, cudnnCTCLossAlgo_t algorithm,
                           cudnnCTCLossDescriptor_t settings, void *workspace,
                           size_t workspace_size)
{
    size_t needed;
    cudnnStatus_t status = cudnnGetCTCLossWorkspaceSize(
        handle, input, output, labels, label_lengths, input_lengths, algorithm, settings, &needed);
    if (status)
        return status;
    int64_t batch = input->tensor.sizes[BATCH],
            count = ctc_lengths_of(label_lengths, (int)batch).total;
    if (workspace_size < needed || !labels || !all_within(label_lengths, batch, INT32_MAX) ||
        !all_within(input_lengths, batch, input->tensor.sizes[STEPS]))
        return CUDNN_STATUS_BAD_PARAM;
    size_t size = sizeof(struct loss) + (2 * batch + count) * sizeof(int);
    struct loss *loss = calloc(1, size);
    if (!loss)
        return CUDNN_STATUS_ALLOC_FAILED;
    loss->settings = *settings;
    loss->settings.longest_label = ctc_lengths_of(label_lengths, (int)batch).longest;
    memcpy(loss->given, label_lengths, batch * sizeof(int));
    memcpy(loss->given + batch, input_lengths, batch * sizeof(int));
    memcpy(loss->given + 2 * batch, labels, count * sizeof(int));
    status = submit(handle, loss, size, work_input(input->tensor, probabilities), costs,
                    work_update(TENSOR_OF(output), gradients), workspace);
    free(loss);
    return status;
}
