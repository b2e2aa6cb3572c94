#include "softgpu/cudnn/pointwise.h"

#include <math.h>

enum {
    TO_GRADIENT = CUDNN_POINTWISE_RELU_BWD - CUDNN_POINTWISE_RELU_FWD
};

static double (*const plain_functions[])(double) = {
    [CUDNN_POINTWISE_SQRT] = sqrt, [CUDNN_POINTWISE_ABS] = fabs, [CUDNN_POINTWISE_CEIL] = ceil,
    [CUDNN_POINTWISE_COS] = cos,   [CUDNN_POINTWISE_EXP] = exp,  [CUDNN_POINTWISE_FLOOR] = floor,
    [CUDNN_POINTWISE_LOG] = log,   [CUDNN_POINTWISE_SIN] = sin,  [CUDNN_POINTWISE_TAN] = tan,
    [CUDNN_POINTWISE_ERF] = erf,
};

static bool is_plain(cudnnPointwiseMode_t mode)
{
    return mode < COUNT_OF(plain_functions) && plain_functions[mode];
}

static bool is_activation(int mode)
{
    return mode >= CUDNN_POINTWISE_RELU_FWD && mode <= CUDNN_POINTWISE_SWISH_FWD;
}

struct pointwise pointwise_of(cudnnPointwiseMode_t mode)
{
    return (struct pointwise){.mode = mode, .upper_clip = INFINITY, .coefficient = 1};
}

int pointwise_arity(cudnnPointwiseMode_t mode)
{
    switch (mode) {
    case CUDNN_POINTWISE_ADD:
    case CUDNN_POINTWISE_SUB:
    case CUDNN_POINTWISE_MUL:
    case CUDNN_POINTWISE_DIV:
    case CUDNN_POINTWISE_MIN:
    case CUDNN_POINTWISE_MAX:
        return 2;
    case CUDNN_POINTWISE_IDENTITY:
        return 1;
    default:
        if (mode >= CUDNN_POINTWISE_RELU_BWD)
            return is_activation((int)(mode - TO_GRADIENT)) ? 2 : 0;
        return is_plain(mode) || is_activation((int)mode);
    }
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double normal_below(double x)
{
    return erfc(-x * M_SQRT1_2) / 2;
}

static double rectify(const struct pointwise *relu, double x)
{
    if (isnan(x))
        return relu->drops_nan ? relu->lower_clip : x;
    if (x > relu->lower_clip)
        return fmin(x, relu->upper_clip);
    return relu->lower_clip + (relu->lower_slope ? relu->lower_slope * (x - relu->lower_clip) : 0);
}

static double activate(const struct pointwise *activation, double x)
{
    double k = activation->coefficient;
    switch (activation->mode) {
    case CUDNN_POINTWISE_RELU_FWD:
        return rectify(activation, x);
    case CUDNN_POINTWISE_TANH_FWD:
        return tanh(x);
    case CUDNN_POINTWISE_SIGMOID_FWD:
        return sigmoid(x);
    case CUDNN_POINTWISE_ELU_FWD:
        return x > 0 ? x : k * expm1(x);
    case CUDNN_POINTWISE_GELU_FWD:
        return x * normal_below(x);
    case CUDNN_POINTWISE_SOFTPLUS_FWD:
        return (fmax(k * x, 0) + log1p(exp(-fabs(k * x)))) / k;
    case CUDNN_POINTWISE_SWISH_FWD:
        return x * sigmoid(k * x);
    default:
        return x;
    }
}

double pointwise_slope(const struct pointwise *activation, double x, double y)
{
    double k = activation->coefficient;
    switch (activation->mode) {
    case CUDNN_POINTWISE_RELU_FWD:
        return x > activation->lower_clip ? x < activation->upper_clip : activation->lower_slope;
    case CUDNN_POINTWISE_TANH_FWD:
        return 1 - y * y;
    case CUDNN_POINTWISE_SIGMOID_FWD:
        return y * (1 - y);
    case CUDNN_POINTWISE_ELU_FWD:
        return x > 0 ? 1 : y + k;
    case CUDNN_POINTWISE_GELU_FWD:
        return normal_below(x) + x * exp(-x * x / 2) / sqrt(2 * M_PI);
    case CUDNN_POINTWISE_SOFTPLUS_FWD:
        return sigmoid(k * x);
    case CUDNN_POINTWISE_SWISH_FWD:
        return sigmoid(k * x) * (1 + k * x * sigmoid(-k * x));
    default:
        return 1;
    }
}

double pointwise_apply(const struct pointwise *pointwise, double a, double b)
{
    switch (pointwise->mode) {
    case CUDNN_POINTWISE_ADD:
        return a + b;
    case CUDNN_POINTWISE_SUB:
        return a - b;
    case CUDNN_POINTWISE_MUL:
        return a * b;
    case CUDNN_POINTWISE_DIV:
        return a / b;
    case CUDNN_POINTWISE_MIN:
        return isunordered(a, b) && !pointwise->drops_nan ? NAN : fmin(a, b);
    case CUDNN_POINTWISE_MAX:
        return isunordered(a, b) && !pointwise->drops_nan ? NAN : fmax(a, b);
    default:
        break;
    }
    if (is_plain(pointwise->mode))
        return plain_functions[pointwise->mode](a);
    if (pointwise->mode < CUDNN_POINTWISE_RELU_BWD)
        return activate(pointwise, a);
    struct pointwise activation = *pointwise;
    activation.mode -= TO_GRADIENT;
    return b * pointwise_slope(&activation, a, activate(&activation, a));
}
