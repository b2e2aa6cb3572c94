/* A recurrent network and its sequences, as they travel, with what cuDNN accepts of them. */
#pragma once

#include <cudnn.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/span.h"

enum {
    RNN_MOST_STEPS = 65535,
    RNN_MOST_LAYERS = 1024, /* vgpu's own limit, as the library's host memory grows with them */
    RNN_PROJECTION = 8,     /* the id of an LSTM's projection, after those of its gates */
};

/* None of these has padding or a pointer. */
struct rnn {
    int32_t algorithm, cell, bias, direction, input, type, precision, math;
    int32_t input_size, hidden_size, projected_size, layers;
    uint32_t flags;
    int32_t clip;
    double clip_low, clip_high;
};

/* The length of each is kept beside it. */
struct rnn_sequences {
    int32_t type, layout, steps, batch, vector_size;
    int32_t has_fill;
    uint64_t fill;
};

/* A matrix or a bias, at an offset in bytes. It has no rows if the network lacks it. */
struct rnn_weights {
    uint64_t offset;
    int32_t rows, columns;
};

/* 0 for a format that no network has. */
static inline int rnn_element_size(int32_t type)
{
    return type == CUDNN_DATA_DOUBLE                                ? 8
           : type == CUDNN_DATA_FLOAT                               ? 4
           : type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16 ? 2
                                                                    : 0;
}

static inline int rnn_directions(const struct rnn *rnn)
{
    return rnn->direction == CUDNN_BIDIRECTIONAL ? 2 : 1;
}

static inline bool rnn_precision_suits(int32_t precision, int32_t type)
{
    if (precision == CUDNN_DATA_FLOAT)
        return rnn_element_size(type) && type != CUDNN_DATA_DOUBLE;
    return precision == type && (type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF);
}

static inline cudnnStatus_t rnn_check(const struct rnn *rnn)
{
    if ((uint32_t)rnn->algorithm >= CUDNN_RNN_ALGO_COUNT || (uint32_t)rnn->cell > CUDNN_GRU ||
        (uint32_t)rnn->bias > CUDNN_RNN_SINGLE_REC_BIAS ||
        (uint32_t)rnn->direction > CUDNN_BIDIRECTIONAL || (uint32_t)rnn->input > CUDNN_SKIP_INPUT ||
        (uint32_t)rnn->math > CUDNN_FMA_MATH || rnn->flags > CUDNN_RNN_PADDED_IO_ENABLED ||
        rnn->input_size < 1 || rnn->hidden_size < 1 || rnn->projected_size < 1 || rnn->layers < 1)
        return CUDNN_STATUS_BAD_PARAM;
    bool may_project = rnn->cell == CUDNN_LSTM && rnn->algorithm == CUDNN_RNN_ALGO_STANDARD;
    if (!rnn_precision_suits(rnn->precision, rnn->type) || rnn->projected_size > rnn->hidden_size ||
        (rnn->projected_size < rnn->hidden_size && !may_project))
        return CUDNN_STATUS_NOT_SUPPORTED;
    return CUDNN_STATUS_SUCCESS;
}

/* So that no size that a library computes of it can wrap. */
static inline bool rnn_is_bounded(const struct rnn *rnn, wide tokens)
{
    wide widest = rnn->input_size > rnn->hidden_size ? rnn->input_size : rnn->hidden_size;
    return rnn->layers <= RNN_MOST_LAYERS && widest <= 1 << 24 && tokens <= INT32_MAX &&
           rnn->layers * widest * (rnn->hidden_size + tokens) < (wide)1 << 40;
}

static inline cudnnStatus_t rnn_sequences_check(const struct rnn_sequences *sequences,
                                                const int *lengths)
{
    if (!lengths || sequences->steps < 1 || sequences->batch < 1 || sequences->vector_size < 1 ||
        (uint32_t)sequences->layout > CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED)
        return CUDNN_STATUS_BAD_PARAM;
    if (!rnn_element_size(sequences->type) || sequences->steps > RNN_MOST_STEPS)
        return CUDNN_STATUS_NOT_SUPPORTED;
    bool is_packed = sequences->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    for (int i = 0; i < sequences->batch; i++)
        if (lengths[i] < is_packed ||
            lengths[i] > (is_packed && i ? lengths[i - 1] : sequences->steps))
            return CUDNN_STATUS_BAD_PARAM;
    return is_packed && lengths[0] != sequences->steps ? CUDNN_STATUS_BAD_PARAM
                                                       : CUDNN_STATUS_SUCCESS;
}

static inline struct rnn_sequences rnn_sequences_of(int32_t type, int32_t layout, int steps,
                                                    int batch, int vector_size, const void *fill)
{
    struct rnn_sequences sequences = {type, layout, steps, batch, vector_size, fill != NULL, 0};
    if (fill)
        memcpy(&sequences.fill, fill, rnn_element_size(type));
    return sequences;
}

/* Sets a descriptor, whose lengths are from malloc, if the given ones are good. */
static inline cudnnStatus_t rnn_sequences_keep(struct rnn_sequences *kept, int **kept_lengths,
                                               const struct rnn_sequences *given,
                                               const int *lengths)
{
    cudnnStatus_t status = rnn_sequences_check(given, lengths);
    if (status)
        return status;
    int *copy = realloc(*kept_lengths, given->batch * sizeof *copy);
    if (!copy)
        return CUDNN_STATUS_ALLOC_FAILED;
    *kept_lengths = memcpy(copy, lengths, given->batch * sizeof *copy);
    *kept = *given;
    return CUDNN_STATUS_SUCCESS;
}

/* Whether they can be this network's input and output, if their lengths are the same. */
static inline bool rnn_sequences_suit(const struct rnn *rnn, const struct rnn_sequences *x,
                                      const struct rnn_sequences *y)
{
    return x->type == rnn->type && y->type == rnn->type && x->layout == y->layout &&
           x->steps == y->steps && x->batch == y->batch && x->vector_size == rnn->input_size &&
           y->vector_size == (wide)rnn_directions(rnn) * rnn->projected_size &&
           (rnn->input != CUDNN_SKIP_INPUT || rnn->input_size == rnn->hidden_size) &&
           (rnn->flags || x->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED);
}

static inline int64_t rnn_total_length(const int *lengths, wide batch)
{
    int64_t total = 0;
    for (int i = 0; i < batch; i++)
        total += lengths[i];
    return total;
}

/* In elements. The batch is the count of the lengths. */
static inline struct span rnn_sequences_span(const struct rnn_sequences *sequences,
                                             const int *lengths, wide batch)
{
    wide vectors = sequences->layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED
                       ? rnn_total_length(lengths, batch)
                       : sequences->steps * batch;
    return span_of(vectors * sequences->vector_size);
}

/* Of hidden or cell states, which have one vector for each layer, direction and sequence. */
static inline struct span rnn_states_span(const struct rnn *rnn, wide batch, wide vector_size)
{
    return span_of(batch * rnn->layers * rnn_directions(rnn) * vector_size);
}
