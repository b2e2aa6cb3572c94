/* A mask follows from its key, so the key is all that a reserve space holds. */
#include "softgpu/cudnn/dropout.h"

#include <string.h>

#include "base/hash.h"

enum {
    STATE_SIZE = DROPOUT_STATE_VALUES * sizeof(double)
};

enum {
    STATES,
    INPUT,
    OUTPUT,
    KEY,
};

struct seeding {
    struct work work;
    uint64_t seed;
};

struct masking {
    struct work work;
    float rate;
};

PLAIN_DESCRIPTOR(Dropout)

static struct tensor state_tensor(void)
{
    return tensor_run(CUDNN_DATA_DOUBLE, DROPOUT_STATE_VALUES);
}

struct work_operand dropout_states(const struct cudnnDropoutStruct *dropout)
{
    return work_update(state_tensor(), dropout->states);
}

void dropout_draw(double *state, double *key)
{
    memcpy(key, state, STATE_SIZE);
    state[DROPOUT_STATE_VALUES - 1]++;
}

/* SplitMix64's number at this place, between 0 and 1. */
static double uniform(uint64_t seed, uint64_t place)
{
    uint64_t bits = seed + place * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

void dropout_apply(float rate, const double *key, uint64_t place, double *values, uint64_t count)
{
    uint64_t seed = hash_bytes(key, STATE_SIZE);
    for (uint64_t i = 0; i < count; i++)
        values[i] = uniform(seed, place + i) < rate ? 0 : values[i] / (1.0 - rate);
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t *size)
{
    if (!handle || !size)
        return CUDNN_STATUS_BAD_PARAM;
    *size = STATE_SIZE;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDropoutGetReserveSpaceSize(cudnnTensorDescriptor_t x, size_t *size)
{
    if (!x || !size)
        return CUDNN_STATUS_BAD_PARAM;
    *size = STATE_SIZE;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRestoreDropoutDescriptor(cudnnDropoutDescriptor_t dropout, cudnnHandle_t handle,
                                            float rate, void *states, size_t size,
                                            unsigned long long seed)
{
    (void)seed;
    if (!dropout || !handle || !states || size < STATE_SIZE)
        return CUDNN_STATUS_BAD_PARAM;
    *dropout = (struct cudnnDropoutStruct){rate, states};
    return CUDNN_STATUS_SUCCESS;
}

static bool compute_seeding(const struct work *work, struct context *context,
                            double *const values[])
{
    (void)context;
    uint64_t seed = ((const struct seeding *)work)->seed;
    values[STATES][0] = (uint32_t)seed;
    values[STATES][1] = (uint32_t)(seed >> 32);
    return true;
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropout, cudnnHandle_t handle,
                                        float rate, void *states, size_t size,
                                        unsigned long long seed)
{
    if (!dropout || !handle || (states && size < STATE_SIZE))
        return CUDNN_STATUS_BAD_PARAM;
    dropout->rate = rate;
    if (!states)
        return CUDNN_STATUS_SUCCESS;
    dropout->states = states;
    struct seeding seeding = {
        {.compute = compute_seeding, .operands[STATES] = work_output(state_tensor(), states, 1, 0)},
        seed};
    return work_submit(handle, &seeding.work, sizeof seeding);
}

static bool compute_masking(const struct work *work, struct context *context,
                            double *const values[])
{
    (void)context;
    uint64_t count = tensor_count(&work->operands[INPUT].tensor, 0);
    if (values[STATES])
        dropout_draw(values[STATES], values[KEY]);
    memcpy(values[OUTPUT], values[INPUT], count * sizeof(double));
    dropout_apply(((const struct masking *)work)->rate, values[KEY], 0, values[OUTPUT], count);
    return true;
}

static cudnnStatus_t mask(cudnnHandle_t handle, cudnnDropoutDescriptor_t dropout,
                          struct work_operand input, struct work_operand output, void *reserve,
                          size_t size, bool is_forward)
{
    if (!dropout || !input.tensor.rank || !output.tensor.rank || size < STATE_SIZE ||
        input.tensor.type != output.tensor.type ||
        tensor_count(&input.tensor, 0) != tensor_count(&output.tensor, 0))
        return CUDNN_STATUS_BAD_PARAM;
    struct masking masking = {
        {.compute = compute_masking,
         .operands = {[INPUT] = input,
                      [OUTPUT] = output,
                      [KEY] = is_forward ? work_output(state_tensor(), reserve, 1, 0)
                                         : work_input(state_tensor(), reserve)}},
        dropout->rate};
    if (is_forward)
        masking.work.operands[STATES] = dropout_states(dropout);
    return work_submit(handle, &masking.work, sizeof masking);
}

cudnnStatus_t cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t dropout,
                                  cudnnTensorDescriptor_t x_tensor, const void *x,
                                  cudnnTensorDescriptor_t y_tensor, void *y, void *reserve,
                                  size_t size)
{
    return mask(handle, dropout, work_input(TENSOR_OF(x_tensor), x),
                work_output(TENSOR_OF(y_tensor), y, 1, 0), reserve, size, true);
}

cudnnStatus_t cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t dropout,
                                   cudnnTensorDescriptor_t dy_tensor, const void *dy,
                                   cudnnTensorDescriptor_t dx_tensor, void *dx, void *reserve,
                                   size_t size)
{
    return mask(handle, dropout, work_input(TENSOR_OF(dy_tensor), dy),
                work_output(TENSOR_OF(dx_tensor), dx, 1, 0), reserve, size, false);
}
