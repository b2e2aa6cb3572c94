/* What a plan transforms: its sizes, types and layouts, and the bytes that they lead to. */
#pragma once

#include <cufftXt.h>
#include <stddef.h>

#include "protocol/span.h"

enum {
    FFT_MOST_RANK = 3,
    FFT_AXES = FFT_MOST_RANK + 1, /* the batch comes first */
};

/* In all of a batch. No device holds so many. */
#define FFT_MOST_POINTS (INT64_C(1) << 40)

enum fft_side {
    FFT_INPUT,
    FFT_OUTPUT,
    FFT_SIDES,
};

/* In elements, as cufftPlanMany takes them. */
struct fft_layout {
    long long embed[FFT_MOST_RANK], stride, distance;
};

/* It has no padding, as answers are cached by its bytes. */
struct fft_shape {
    long long sizes[FFT_MOST_RANK], batch;
    struct fft_layout layouts[FFT_SIDES]; /* only if it is embedded */
    int32_t types[FFT_SIDES], execution_type;
    int32_t rank, is_embedded;
    int32_t is_patient; /* the library may take time to compile kernels for it */
};

struct fft_format {
    cudaDataType type, part_type;
    uint32_t size;
};

/* Its size is 0 if cuFFT does not take it. */
static inline struct fft_format fft_format_of(int32_t type)
{
    static const struct fft_format formats[] = {
        {CUDA_R_16F, CUDA_R_16F, 2},   {CUDA_C_16F, CUDA_R_16F, 4},  {CUDA_R_16BF, CUDA_R_16BF, 2},
        {CUDA_C_16BF, CUDA_R_16BF, 4}, {CUDA_R_32F, CUDA_R_32F, 4},  {CUDA_C_32F, CUDA_R_32F, 8},
        {CUDA_R_64F, CUDA_R_64F, 8},   {CUDA_C_64F, CUDA_R_64F, 16},
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if ((int32_t)formats[i].type == type)
            return formats[i];
    return (struct fft_format){0};
}

static inline bool fft_is_real(const struct fft_shape *shape, enum fft_side side)
{
    return (int32_t)fft_format_of(shape->types[side]).part_type == shape->types[side];
}

static inline uint32_t fft_complex_size(const struct fft_shape *shape)
{
    return 2 * fft_format_of(fft_format_of(shape->types[FFT_INPUT]).part_type).size;
}

/* Of one signal. */
static inline int64_t fft_points(const struct fft_shape *shape)
{
    int64_t points = 1;
    for (int i = 0; i < shape->rank; i++)
        points = span_bound((wide)points * shape->sizes[i]);
    return points;
}

/* Where one side's elements are. A signal of a lower rank has leading axes of 1. */
struct fft_grid {
    int64_t counts[FFT_AXES], steps[FFT_AXES];
};

/* Opposite a real side, only half of the last axis is kept. In place, the real side is as long. */
static inline struct fft_grid fft_grid_of(const struct fft_shape *shape, enum fft_side side,
                                          bool is_in_place)
{
    const struct fft_layout *layout = &shape->layouts[side];
    struct fft_grid grid = {.counts = {shape->batch, 1, 1, 1}};
    int64_t step = shape->is_embedded ? span_bound(layout->stride) : 1;
    for (int i = shape->rank - 1, axis = FFT_AXES - 1; i >= 0; i--, axis--) {
        int64_t size = shape->sizes[i], half = size / 2 + 1;
        bool is_last = axis == FFT_AXES - 1;
        grid.counts[axis] = is_last && fft_is_real(shape, !side) ? half : size;
        grid.steps[axis] = step;
        bool is_padded = is_last && is_in_place && fft_is_real(shape, side);
        wide room = shape->is_embedded ? layout->embed[i]
                    : is_padded        ? (wide)2 * half
                                       : grid.counts[axis];
        step = span_bound(step * room);
    }
    grid.steps[0] = shape->is_embedded ? span_bound(layout->distance) : step;
    return grid;
}

static inline struct span fft_bytes(const struct fft_shape *shape, enum fft_side side,
                                    bool is_in_place)
{
    struct fft_grid grid = fft_grid_of(shape, side, is_in_place);
    struct span span = span_of(1);
    for (int axis = 0; axis < FFT_AXES; axis++)
        span = span_repeat(span, grid.counts[axis], grid.steps[axis]);
    return span_in_bytes(span_with_size(span, fft_format_of(shape->types[side]).size));
}

static inline bool fft_has_types(const struct fft_shape *shape)
{
    struct fft_format input = fft_format_of(shape->types[FFT_INPUT]);
    struct fft_format output = fft_format_of(shape->types[FFT_OUTPUT]);
    struct fft_format execution = fft_format_of(shape->execution_type);
    return input.size && output.size && execution.size && input.part_type == output.part_type &&
           input.part_type == execution.part_type &&
           !(fft_is_real(shape, FFT_INPUT) && fft_is_real(shape, FFT_OUTPUT));
}

static inline cufftResult fft_check_layout(const struct fft_shape *shape, enum fft_side side)
{
    const struct fft_layout *layout = &shape->layouts[side];
    if (shape->is_embedded && (layout->stride < 1 || layout->distance < 1))
        return CUFFT_INVALID_VALUE;
    for (int i = 1; shape->is_embedded && i < shape->rank; i++)
        if (layout->embed[i] < 0)
            return CUFFT_INVALID_SIZE;
    return fft_bytes(shape, side, true).end < SPAN_LIMIT ? CUFFT_SUCCESS : CUFFT_INVALID_SIZE;
}

/* Takes any bytes. The functions above are for a shape that has passed. */
static inline cufftResult fft_check(const struct fft_shape *shape)
{
    if (shape->rank < 1 || shape->rank > FFT_MOST_RANK)
        return CUFFT_INVALID_VALUE;
    if (!fft_has_types(shape))
        return CUFFT_INVALID_TYPE;
    for (int i = 0; i < shape->rank; i++)
        if (shape->sizes[i] < 1)
            return CUFFT_INVALID_SIZE;
    if (shape->batch < 1 || (wide)fft_points(shape) * shape->batch > FFT_MOST_POINTS)
        return CUFFT_INVALID_SIZE;
    cufftResult status = fft_check_layout(shape, FFT_INPUT);
    return status ? status : fft_check_layout(shape, FFT_OUTPUT);
}

/* Those of cufftXtMakePlanMany and cufftXtGetSizeMany, after the handle. */
#define FFT_TYPED_PARAMETERS                                                             \
    int rank, long long *n, long long *inembed, long long istride, long long idist,      \
        cudaDataType input_type, long long *onembed, long long ostride, long long odist, \
        cudaDataType output_type, long long batch, size_t *work_size, cudaDataType execution_type

/* From the arguments of cufftXtMakePlanMany. What cuFFT would ignore is left as zeros. */
static inline cufftResult fft_describe(struct fft_shape *shape, int rank, const long long *sizes,
                                       const long long *const embeds[FFT_SIDES],
                                       const long long strides[FFT_SIDES],
                                       const long long distances[FFT_SIDES])
{
    if (rank < 1 || rank > FFT_MOST_RANK || !sizes || !embeds[FFT_INPUT] != !embeds[FFT_OUTPUT])
        return CUFFT_INVALID_VALUE;
    shape->rank = rank;
    shape->is_embedded = embeds[FFT_INPUT] != NULL;
    for (int i = 0; i < rank; i++)
        shape->sizes[i] = sizes[i];
    for (int side = 0; shape->is_embedded && side < FFT_SIDES; side++) {
        shape->layouts[side].stride = strides[side];
        shape->layouts[side].distance = distances[side];
        for (int i = 0; i < rank; i++)
            shape->layouts[side].embed[i] = embeds[side][i];
    }
    return fft_check(shape);
}
