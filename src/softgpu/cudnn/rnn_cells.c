#include "softgpu/cudnn/rnn_cells.h"

#include <math.h>

/* The orders of the gates. */
enum {
    ADMIT,
    FORGET,
    OFFER,
    EMIT,
};

enum {
    RESET,
    UPDATE,
    CANDIDATE,
};

/* Of the unit and the network that are in scope. */
#define AT(gate) ((int64_t)(gate)*rnn->hidden_size + unit)

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* These two take the function's value. */
static double sigmoid_slope(double y)
{
    return y * (1 - y);
}

static double tanh_slope(double y)
{
    return 1 - y * y;
}

static double clip(const struct rnn *rnn, double c)
{
    if (rnn->clip != CUDNN_RNN_CLIP_MINMAX)
        return c;
    return c < rnn->clip_low ? rnn->clip_low : c > rnn->clip_high ? rnn->clip_high : c;
}

static double unclipped_c(const struct rnn *rnn, const struct rnn_notes *token, int unit)
{
    const double *gates = token->gates;
    return gates[AT(FORGET)] * token->earlier_c[unit] + gates[AT(ADMIT)] * gates[AT(OFFER)];
}

static double lstm_forward(const struct rnn *rnn, const struct rnn_notes *token, int unit)
{
    double *gates = token->gates;
    for (int gate = ADMIT; gate <= EMIT; gate++) {
        double sum = gates[AT(gate)] + token->recurrent[AT(gate)];
        gates[AT(gate)] = gate == OFFER ? tanh(sum) : sigmoid(sum);
    }
    token->c[unit] = clip(rnn, unclipped_c(rnn, token, unit));
    return gates[AT(EMIT)] * tanh(token->c[unit]);
}

static double gru_forward(const struct rnn *rnn, const struct rnn_notes *token, int unit)
{
    double *gates = token->gates;
    for (int gate = RESET; gate <= UPDATE; gate++)
        gates[AT(gate)] = sigmoid(gates[AT(gate)] + token->recurrent[AT(gate)]);
    gates[AT(CANDIDATE)] =
        tanh(gates[AT(CANDIDATE)] + gates[AT(RESET)] * token->recurrent[AT(CANDIDATE)]);
    double update = gates[AT(UPDATE)];
    return (1 - update) * gates[AT(CANDIDATE)] + update * token->earlier_h[unit];
}

static double plain_forward(const struct rnn *rnn, const struct rnn_notes *token, int unit)
{
    double sum = token->gates[unit] + token->recurrent[unit];
    return token->gates[unit] = rnn->cell == CUDNN_RNN_TANH ? tanh(sum) : sum < 0 ? 0 : sum;
}

void rnn_cell_forward(const struct rnn *rnn, const struct rnn_notes *token)
{
    for (int unit = 0; unit < rnn->hidden_size; unit++)
        token->unprojected[unit] = rnn->cell == CUDNN_LSTM  ? lstm_forward(rnn, token, unit)
                                   : rnn->cell == CUDNN_GRU ? gru_forward(rnn, token, unit)
                                                            : plain_forward(rnn, token, unit);
}

static void note_sums(const struct rnn_notes *token, int64_t at, double gradient)
{
    token->d_input_sums[at] = token->d_recurrent_sums[at] = gradient;
}

/* Returns the gradient of the earlier cell state. */
static double lstm_backward(const struct rnn *rnn, const struct rnn_notes *token, int unit,
                            double d_output, double d_c)
{
    const double *gates = token->gates;
    double admit = gates[AT(ADMIT)], forget = gates[AT(FORGET)], offer = gates[AT(OFFER)];
    double emit = gates[AT(EMIT)], shown = tanh(token->c[unit]);
    double c = unclipped_c(rnn, token, unit);
    d_c = islessgreater(c, clip(rnn, c)) ? 0 : d_c + d_output * emit * tanh_slope(shown);
    note_sums(token, AT(ADMIT), d_c * offer * sigmoid_slope(admit));
    note_sums(token, AT(FORGET), d_c * token->earlier_c[unit] * sigmoid_slope(forget));
    note_sums(token, AT(OFFER), d_c * admit * tanh_slope(offer));
    note_sums(token, AT(EMIT), d_output * shown * sigmoid_slope(emit));
    return d_c * forget;
}

/* Returns the gradient of the earlier hidden state. */
static double gru_backward(const struct rnn *rnn, const struct rnn_notes *token, int unit,
                           double d_output)
{
    const double *gates = token->gates;
    double reset = gates[AT(RESET)], update = gates[AT(UPDATE)], candidate = gates[AT(CANDIDATE)];
    double d_candidate = d_output * (1 - update) * tanh_slope(candidate);
    note_sums(token, AT(RESET),
              d_candidate * token->recurrent[AT(CANDIDATE)] * sigmoid_slope(reset));
    note_sums(token, AT(UPDATE),
              d_output * (token->earlier_h[unit] - candidate) * sigmoid_slope(update));
    token->d_input_sums[AT(CANDIDATE)] = d_candidate;
    token->d_recurrent_sums[AT(CANDIDATE)] = d_candidate * reset;
    return d_output * update;
}

void rnn_cell_backward(const struct rnn *rnn, const struct rnn_notes *token, double *d_output,
                       double *d_c)
{
    for (int unit = 0; unit < rnn->hidden_size; unit++) {
        double gradient = d_output[unit], y = token->gates[unit];
        d_output[unit] = 0;
        if (rnn->cell == CUDNN_LSTM)
            d_c[unit] = lstm_backward(rnn, token, unit, gradient, d_c[unit]);
        else if (rnn->cell == CUDNN_GRU)
            d_output[unit] = gru_backward(rnn, token, unit, gradient);
        else
            note_sums(token, unit,
                      gradient * (rnn->cell == CUDNN_RNN_TANH ? tanh_slope(y) : y > 0));
    }
}
