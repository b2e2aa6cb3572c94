/* Sequences are padded and step-major here, whatever their layout, and matrices are row-major. */
#include "softgpu/cudnn/rnn_passes.h"

#include "softgpu/cublas/openblas.h"
#include "softgpu/cudnn/dropout.h"
#include "softgpu/cudnn/rnn_cells.h"

struct pass {
    const struct rnn_work *work;
    int number, batch;
    int64_t tokens;
    int64_t column; /* of its part of the layer's output */
    struct rnn_widths width;
    struct rnn_offsets at;
    struct rnn_notes notes;
    double *weights;
};

/* What the passes of one call share. */
struct scratch {
    double *h, *c; /* for each sequence: its states, or their gradients */
    double *unprojected;
    double *above, *below; /* for each token: a layer's output and input, or their gradients */
};

static int64_t tokens_of(const struct rnn_work *work)
{
    return (int64_t)work->x.steps * work->x.batch;
}

static struct pass pass_of(const struct rnn_work *work, int number, double *weights,
                           double *reserve)
{
    const struct rnn *rnn = &work->rnn;
    return (struct pass){work,
                         number,
                         work->x.batch,
                         tokens_of(work),
                         (int64_t)(number % rnn_directions(rnn)) * rnn->projected_size,
                         rnn_widths_of(rnn, number),
                         rnn_offsets_of(rnn, number),
                         rnn_notes_of(rnn, tokens_of(work), number, reserve),
                         weights};
}

/* Freeing h frees it all. */
static bool scratch_make(struct scratch *scratch, const struct rnn_work *work)
{
    uint64_t states = (uint64_t)work->x.batch * work->rnn.hidden_size;
    uint64_t layer = tokens_of(work) * max_u64(work->x.vector_size, work->y.vector_size);
    double *all = calloc(3 * states + 2 * layer, sizeof(double));
    if (all)
        *scratch = (struct scratch){all, all + states, all + 2 * states, all + 3 * states,
                                    all + 3 * states + layer};
    return all;
}

static struct rnn_notes notes_at(const struct pass *pass, int64_t token)
{
    const struct rnn_notes *all = &pass->notes;
    int64_t hidden = token * pass->width.hidden, gates = token * pass->width.gates;
    int64_t projected = token * pass->width.projected;
    return (struct rnn_notes){.earlier_h = all->earlier_h + projected,
                              .earlier_c = all->earlier_c + hidden,
                              .c = all->c + hidden,
                              .unprojected = all->unprojected + hidden,
                              .gates = all->gates + gates,
                              .recurrent = all->recurrent + gates,
                              .d_input_sums = all->d_input_sums + gates,
                              .d_recurrent_sums = all->d_recurrent_sums + gates,
                              .d_h = all->d_h + projected};
}

/* C += op(A) op(B), where C has these rows and columns. */
static void add_product(double *c, int64_t rows, int64_t columns, int64_t depth, const double *a,
                        bool transpose_a, const double *b, bool transpose_b)
{
    openblas.dgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
                   transpose_b ? CblasTrans : CblasNoTrans, (int)rows, (int)columns, (int)depth, 1,
                   a, (int)(transpose_a ? rows : depth), b, (int)(transpose_b ? depth : columns), 1,
                   c, (int)columns);
}

static void add(double *to, const double *from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] += from[i];
}

/* From NULL, it gives zeros. */
static void copy(double *to, const double *from, int64_t count)
{
    if (from)
        memcpy(to, from, count * sizeof *to);
    else
        memset(to, 0, count * sizeof *to);
}

/* Moves each vector between the program's layout and the padded one, but no padding. */
static void rearrange(const struct rnn_work *work, int64_t width, double *given, double *padded,
                      bool is_output)
{
    int64_t packed = 0, steps = work->x.steps, batch = work->x.batch;
    for (int64_t token = 0; token < steps * batch; token++) {
        int64_t step = token / batch, sequence = token % batch, place = token;
        if (step >= work->lengths[sequence])
            continue;
        if (work->x.layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED)
            place = packed++;
        else if (work->x.layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED)
            place = sequence * steps + step;
        if (is_output)
            copy(given + place * width, padded + token * width, width);
        else
            copy(padded + token * width, given + place * width, width);
    }
}

static void give_sequences(const struct rnn_work *work, const struct rnn_sequences *sequences,
                           double *given, double *padded)
{
    double fill = dnn_element(sequences->type)->load(&sequences->fill);
    int64_t count = rnn_sequences_span(sequences, work->lengths, sequences->batch).end;
    for (int64_t i = 0; i < count; i++)
        given[i] = fill;
    rearrange(work, sequences->vector_size, given, padded, true);
}

/* These two move the pass's part of the states, which the program may have left out. */
static void take_states(const struct pass *pass, struct scratch *to, const double *h,
                        const double *c)
{
    int64_t h_count = pass->batch * pass->width.projected,
            c_count = pass->batch * pass->width.hidden;
    copy(to->h, h ? h + pass->number * h_count : NULL, h_count);
    copy(to->c, c ? c + pass->number * c_count : NULL, c_count);
}

static void give_states(const struct pass *pass, const struct scratch *from, double *h, double *c)
{
    int64_t h_count = pass->batch * pass->width.projected,
            c_count = pass->batch * pass->width.hidden;
    if (h)
        copy(h + pass->number * h_count, from->h, h_count);
    if (c)
        copy(c + pass->number * c_count, from->c, c_count);
}

/* The step that a pass takes after this many others. */
static int step_after(const struct pass *pass, int count)
{
    return pass->column ? pass->work->x.steps - 1 - count : count;
}

/* On the input of the pass's layer, or on its gradient. */
static void drop(const struct pass *pass, const double *reserve, double *values)
{
    uint64_t count = pass->tokens * pass->width.input;
    if (pass->work->dropout > 0)
        dropout_apply(pass->work->dropout, reserve, pass->number * count, values, count);
}

static void add_inputs(const struct pass *pass)
{
    struct rnn_widths width = pass->width;
    if (pass->at.input >= 0)
        add_product(pass->notes.gates, pass->tokens, width.gates, width.input, pass->notes.input,
                    false, pass->weights + pass->at.input, true);
    for (int64_t token = 0; token < pass->tokens; token++) {
        struct rnn_notes notes = notes_at(pass, token);
        for (int64_t gate = 0; pass->at.input < 0 && gate < width.gates; gate += width.hidden)
            copy(notes.gates + gate, pass->notes.input + token * width.input, width.input);
        if (pass->at.input_bias >= 0)
            add(notes.gates, pass->weights + pass->at.input_bias, width.gates);
        if (pass->at.recurrent_bias >= 0)
            add(notes.recurrent, pass->weights + pass->at.recurrent_bias, width.gates);
    }
}

static void step_forward(const struct pass *pass, int step, const struct scratch *scratch)
{
    struct rnn_widths width = pass->width;
    int64_t first = (int64_t)step * pass->batch;
    add_product(notes_at(pass, first).recurrent, pass->batch, width.gates, width.projected,
                scratch->h, false, pass->weights + pass->at.recurrent, true);
    for (int64_t i = 0; i < pass->batch; i++) {
        if (step >= pass->work->lengths[i])
            continue;
        struct rnn_notes notes = notes_at(pass, first + i);
        double *h = scratch->h + i * width.projected, *c = scratch->c + i * width.hidden;
        copy(notes.earlier_h, h, width.projected);
        copy(notes.earlier_c, c, width.hidden);
        rnn_cell_forward(&pass->work->rnn, &notes);
        copy(c, notes.c, width.hidden);
        copy(h, pass->at.projection < 0 ? notes.unprojected : NULL, width.projected);
        if (pass->at.projection >= 0)
            add_product(h, 1, width.projected, width.hidden, notes.unprojected, false,
                        pass->weights + pass->at.projection, true);
        copy(scratch->above + (first + i) * width.output + pass->column, h, width.projected);
    }
}

bool rnn_compute_forward(const struct work *base, struct context *context, double *const values[])
{
    const struct rnn_work *work = (const struct rnn_work *)base;
    double *reserve = values[RNN_RESERVE];
    struct scratch scratch;
    if (!scratch_make(&scratch, work))
        return false;
    if (values[RNN_DROPOUT])
        dropout_draw(values[RNN_DROPOUT], reserve);
    for (int number = 0; number < rnn_passes(&work->rnn); number++) {
        struct pass pass = pass_of(work, number, values[RNN_WEIGHTS], reserve);
        if (!number) {
            rearrange(work, pass.width.input, values[RNN_X], pass.notes.input, false);
        } else if (!pass.column) {
            copy(pass.notes.input, scratch.above, pass.tokens * pass.width.input);
            drop(&pass, reserve, pass.notes.input);
        }
        add_inputs(&pass);
        take_states(&pass, &scratch, values[RNN_HX], values[RNN_CX]);
        for (int count = 0; count < work->x.steps && !context->stopped; count++)
            step_forward(&pass, step_after(&pass, count), &scratch);
        give_states(&pass, &scratch, values[RNN_HY], values[RNN_CY]);
    }
    give_sequences(work, &work->y, values[RNN_Y], scratch.above);
    free(scratch.h);
    return true;
}

static void step_backward(const struct pass *pass, int step, const struct scratch *scratch)
{
    struct rnn_widths width = pass->width;
    int64_t first = (int64_t)step * pass->batch;
    for (int64_t i = 0; i < pass->batch; i++) {
        if (step >= pass->work->lengths[i])
            continue;
        struct rnn_notes notes = notes_at(pass, first + i);
        double *d_h = scratch->h + i * width.projected, *d_output = d_h;
        add(d_h, scratch->above + (first + i) * width.output + pass->column, width.projected);
        copy(notes.d_h, d_h, width.projected);
        if (pass->at.projection >= 0) {
            d_output = scratch->unprojected;
            copy(d_output, NULL, width.hidden);
            add_product(d_output, 1, width.hidden, width.projected, d_h, false,
                        pass->weights + pass->at.projection, false);
            copy(d_h, NULL, width.projected);
        }
        rnn_cell_backward(&pass->work->rnn, &notes, d_output, scratch->c + i * width.hidden);
    }
    add_product(scratch->h, pass->batch, width.projected, width.gates,
                notes_at(pass, first).d_recurrent_sums, false, pass->weights + pass->at.recurrent,
                false);
}

static void add_input_gradients(const struct pass *pass, double *d_input)
{
    struct rnn_widths width = pass->width;
    const double *d_sums = pass->notes.d_input_sums;
    if (pass->at.input >= 0)
        add_product(d_input, pass->tokens, width.input, width.gates, d_sums, false,
                    pass->weights + pass->at.input, false);
    else
        for (int64_t at = 0; at < pass->tokens * width.gates; at += width.hidden)
            add(d_input + at / width.gates * width.input, d_sums + at, width.input);
}

bool rnn_compute_data(const struct work *base, struct context *context, double *const values[])
{
    const struct rnn_work *work = (const struct rnn_work *)base;
    struct scratch scratch;
    if (!scratch_make(&scratch, work))
        return false;
    rearrange(work, work->y.vector_size, values[RNN_Y], scratch.above, false);
    for (int number = rnn_passes(&work->rnn); number--;) {
        struct pass pass = pass_of(work, number, values[RNN_WEIGHTS], values[RNN_RESERVE]);
        take_states(&pass, &scratch, values[RNN_HY], values[RNN_CY]);
        for (int count = work->x.steps; count-- && !context->stopped;)
            step_backward(&pass, step_after(&pass, count), &scratch);
        give_states(&pass, &scratch, values[RNN_HX], values[RNN_CX]);
        add_input_gradients(&pass, scratch.below);
        if (number && !pass.column) {
            drop(&pass, values[RNN_RESERVE], scratch.below);
            copy(scratch.above, scratch.below, pass.tokens * pass.width.input);
            copy(scratch.below, NULL, pass.tokens * pass.width.input);
        }
    }
    give_sequences(work, &work->x, values[RNN_X], scratch.below);
    free(scratch.h);
    return true;
}

/* For a matrix that took the inputs to the outputs, and its bias. Either may be lacking. */
static void add_weight_gradients(const struct pass *pass, int64_t matrix, int64_t bias,
                                 const double *d_outputs, int64_t rows, const double *inputs,
                                 int64_t columns)
{
    if (matrix >= 0)
        add_product(pass->weights + matrix, rows, columns, pass->tokens, d_outputs, true, inputs,
                    false);
    for (int64_t token = 0; bias >= 0 && token < pass->tokens; token++)
        add(pass->weights + bias, d_outputs + token * rows, rows);
}

bool rnn_compute_weights(const struct work *base, struct context *context, double *const values[])
{
    const struct rnn_work *work = (const struct rnn_work *)base;
    for (int number = 0; number < rnn_passes(&work->rnn) && !context->stopped; number++) {
        struct pass pass = pass_of(work, number, values[RNN_WEIGHTS], values[RNN_RESERVE]);
        const struct rnn_notes *notes = &pass.notes;
        add_weight_gradients(&pass, pass.at.input, pass.at.input_bias, notes->d_input_sums,
                             pass.width.gates, notes->input, pass.width.input);
        add_weight_gradients(&pass, pass.at.recurrent, pass.at.recurrent_bias,
                             notes->d_recurrent_sums, pass.width.gates, notes->earlier_h,
                             pass.width.projected);
        add_weight_gradients(&pass, pass.at.projection, -1, notes->d_h, pass.width.projected,
                             notes->unprojected, pass.width.hidden);
    }
    return true;
}
