#include "softgpu/cudnn/rnn_layout.h"

#include "softgpu/cudnn/dropout.h"

int rnn_passes(const struct rnn *rnn)
{
    return rnn->layers * rnn_directions(rnn);
}

struct rnn_widths rnn_widths_of(const struct rnn *rnn, int pass)
{
    int64_t gates = rnn->cell == CUDNN_LSTM ? 4 : rnn->cell == CUDNN_GRU ? 3 : 1;
    int64_t output = (int64_t)rnn_directions(rnn) * rnn->projected_size;
    return (struct rnn_widths){pass < rnn_directions(rnn) ? rnn->input_size : output,
                               rnn->hidden_size, rnn->projected_size, gates * rnn->hidden_size,
                               output};
}

static int64_t take(int64_t *next, bool is_present, int64_t count)
{
    if (!is_present)
        return -1;
    *next += count;
    return *next - count;
}

/* All the matrices come first, and then all the biases. Returns their count. */
static int64_t lay_out_weights(const struct rnn *rnn, int wanted, struct rnn_offsets *found)
{
    int64_t next = 0;
    struct rnn_offsets other;
    for (int pass = 0; pass < rnn_passes(rnn); pass++) {
        struct rnn_offsets *at = pass == wanted ? found : &other;
        struct rnn_widths width = rnn_widths_of(rnn, pass);
        bool skips = rnn->input == CUDNN_SKIP_INPUT && pass < rnn_directions(rnn);
        at->input = take(&next, !skips, width.gates * width.input);
        at->recurrent = take(&next, true, width.gates * width.projected);
        at->projection =
            take(&next, width.projected < width.hidden, width.projected * width.hidden);
    }
    int64_t gates = rnn_widths_of(rnn, 0).gates;
    bool has_both = rnn->bias == CUDNN_RNN_DOUBLE_BIAS;
    for (int pass = 0; pass < rnn_passes(rnn); pass++) {
        struct rnn_offsets *at = pass == wanted ? found : &other;
        at->input_bias = take(&next, has_both || rnn->bias == CUDNN_RNN_SINGLE_INP_BIAS, gates);
        at->recurrent_bias = take(&next, has_both || rnn->bias == CUDNN_RNN_SINGLE_REC_BIAS, gates);
    }
    return next;
}

struct rnn_offsets rnn_offsets_of(const struct rnn *rnn, int pass)
{
    struct rnn_offsets offsets = {0};
    lay_out_weights(rnn, pass, &offsets);
    return offsets;
}

int64_t rnn_weight_count(const struct rnn *rnn)
{
    struct rnn_offsets unused;
    return lay_out_weights(rnn, 0, &unused);
}

/* Returns where the notes of the last of these passes end. With no reserve, it only counts. */
static int64_t lay_out_notes(const struct rnn *rnn, int64_t tokens, int passes, double *reserve,
                             struct rnn_notes *notes)
{
    int64_t next = DROPOUT_STATE_VALUES;
    for (int pass = 0; pass < passes; pass++) {
        struct rnn_widths width = rnn_widths_of(rnn, pass);
        const struct {
            double **start;
            int64_t width;
        } parts[] = {
            {&notes->input, pass % rnn_directions(rnn) ? 0 : width.input},
            {&notes->earlier_h, width.projected},
            {&notes->earlier_c, width.hidden},
            {&notes->c, width.hidden},
            {&notes->unprojected, width.hidden},
            {&notes->gates, width.gates},
            {&notes->recurrent, width.gates},
            {&notes->d_input_sums, width.gates},
            {&notes->d_recurrent_sums, width.gates},
            {&notes->d_h, width.projected},
        };
        for (size_t i = 0; i < COUNT_OF(parts); next += tokens * parts[i++].width)
            if (reserve && parts[i].width)
                *parts[i].start = reserve + next;
    }
    return next;
}

int64_t rnn_reserve_count(const struct rnn *rnn, int64_t tokens)
{
    struct rnn_notes unused;
    return lay_out_notes(rnn, tokens, rnn_passes(rnn), NULL, &unused);
}

struct rnn_notes rnn_notes_of(const struct rnn *rnn, int64_t tokens, int pass, double *reserve)
{
    struct rnn_notes notes = {0};
    lay_out_notes(rnn, tokens, pass + 1, reserve, &notes);
    return notes;
}
