#include "softgpu/cudnn/sliding.h"

#include <limits.h>

enum {
    MOST_TAPS = 1 << 24
};

static bool is_between(int64_t value, int64_t least)
{
    return value >= least && value <= INT_MAX;
}

static bool axis_is_valid(const struct sliding *sliding, int i)
{
    return is_between(sliding->window[i], 1) && is_between(sliding->strides[i], 1) &&
           is_between(sliding->dilations[i], 1) && is_between(sliding->before[i], 0) &&
           is_between(sliding->after[i], 0);
}

cudnnStatus_t sliding_describe(struct sliding *sliding, int axes, const int *window,
                               const int *padding, const int *strides, const int *dilations)
{
    if (axes < 1 || !padding || !strides)
        return CUDNN_STATUS_BAD_PARAM;
    if (axes > MOST_AXES)
        return dnn_refuse("windows of %d dimensions", axes);
    struct sliding described = {.axes = axes};
    for (int i = 0; i < axes; i++) {
        described.window[i] = window ? window[i] : 1;
        described.dilations[i] = dilations ? dilations[i] : 1;
        described.strides[i] = strides[i];
        described.before[i] = described.after[i] = padding[i];
        if (!axis_is_valid(&described, i))
            return CUDNN_STATUS_BAD_PARAM;
    }
    *sliding = described;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t sliding_fit(struct sliding *sliding, const struct tensor *input,
                          const struct tensor *output)
{
    if (sliding->axes < 1 || sliding->axes > MOST_AXES || input->rank != sliding->axes + 2 ||
        output->rank != input->rank || output->sizes[0] != input->sizes[0])
        return CUDNN_STATUS_BAD_PARAM;
    sliding->inputs = sliding->taps = sliding->positions = 1;
    for (int i = 0; i < sliding->axes; i++) {
        sliding->input[i] = input->sizes[i + 2];
        sliding->output[i] = output->sizes[i + 2];
        if (!axis_is_valid(sliding, i) || !is_between(sliding->input[i], 1) ||
            !is_between(sliding->output[i], 1))
            return CUDNN_STATUS_BAD_PARAM;
        sliding->inputs *= sliding->input[i];
        sliding->taps *= sliding->window[i];
        sliding->positions *= sliding->output[i];
        if (sliding->inputs > INT_MAX || sliding->positions > INT_MAX || sliding->taps > MOST_TAPS)
            return dnn_refuse("room for planes or windows this large");
    }
    return CUDNN_STATUS_SUCCESS;
}

bool sliding_is_exact(const struct sliding *sliding)
{
    for (int i = 0; i < sliding->axes; i++) {
        int64_t room = sliding->before[i] + sliding->input[i] + sliding->after[i] -
                       (sliding->window[i] - 1) * sliding->dilations[i] - 1;
        if (room < 0 || sliding->output[i] != room / sliding->strides[i] + 1)
            return false;
    }
    return true;
}

static void split_index(int64_t index, const int64_t *sizes, int axes, int64_t *coordinates)
{
    for (int i = axes; i--; index /= sizes[i])
        coordinates[i] = index % sizes[i];
}

static int32_t source_of(const struct sliding *sliding, const int64_t *position, const int64_t *tap)
{
    int64_t source = 0;
    for (int i = 0; i < sliding->axes; i++) {
        int64_t at =
            position[i] * sliding->strides[i] + tap[i] * sliding->dilations[i] - sliding->before[i];
        if (at < 0 || at >= sliding->input[i])
            return IN_PADDING;
        source = source * sliding->input[i] + at;
    }
    return (int32_t)source;
}

void sliding_sources(const struct sliding *sliding, int64_t first, int64_t count, int32_t *sources)
{
    for (int64_t index = 0; index < sliding->taps; index++) {
        int64_t tap[MOST_AXES] = {0}, position[MOST_AXES] = {0};
        split_index(index, sliding->window, sliding->axes, tap);
        split_index(first, sliding->output, sliding->axes, position);
        for (int64_t done = 0; done < count; done++) {
            *sources++ = source_of(sliding, position, tap);
            for (int i = sliding->axes - 1; i >= 0 && ++position[i] == sliding->output[i]; i--)
                position[i] = 0;
        }
    }
}
