#include "softgpu/cudnn/steps.h"

struct step step_pointwise(struct pointwise function, int a, double a_scale, int b, double b_scale,
                           int result)
{
    return (struct step){
        STEP_POINTWISE, {a, b, result}, 2, {a_scale, b_scale}, .pointwise = function};
}

static const struct tensor *tensor_at(const struct steps *steps, const struct step *step, int place)
{
    return &steps->work.operands[step->operands[place]].tensor;
}

/* The layout of an operand's values, repeated to the size of the result. */
static bool spread(const struct steps *steps, const struct step *step, int place,
                   struct tensor *layout)
{
    *layout = *tensor_at(steps, step, place);
    tensor_pack(layout, CUDNN_TENSOR_NCHW);
    return tensor_broadcast(layout, tensor_at(steps, step, step->result));
}

static cudnnStatus_t check_convolution(const struct steps *steps, struct step *step)
{
    if (tensor_at(steps, step, (step->result + 1) % STEP_OPERANDS)->type !=
        tensor_at(steps, step, (step->result + 2) % STEP_OPERANDS)->type)
        return CUDNN_STATUS_NOT_SUPPORTED;
    return convolution_fit(&step->convolution, tensor_at(steps, step, CONVOLUTION_X),
                           tensor_at(steps, step, CONVOLUTION_W),
                           tensor_at(steps, step, CONVOLUTION_Y));
}

static cudnnStatus_t check_step(const struct steps *steps, struct step *step)
{
    struct tensor layout;
    if (step->kind == STEP_CONVOLUTION)
        return check_convolution(steps, step);
    if (!pointwise_arity(step->pointwise.mode))
        return dnn_refuse("pointwise mode %d", step->pointwise.mode);
    return spread(steps, step, 0, &layout) && spread(steps, step, 1, &layout)
               ? CUDNN_STATUS_SUCCESS
               : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t steps_add(struct steps *steps, struct step step)
{
    if (steps->count == MOST_STEPS)
        return dnn_refuse("graphs of more than %d operations", MOST_STEPS);
    cudnnStatus_t status = check_step(steps, &step);
    if (status)
        return status;
    if (step.kind == STEP_CONVOLUTION && step.scales[1] != 0) {
        struct work_operand *result = &steps->work.operands[step.operands[step.result]];
        result->is_read |= result->is_written;
    }
    steps->steps[steps->count++] = step;
    return CUDNN_STATUS_SUCCESS;
}

static double scaled(double scale, double value)
{
    return scale == 0 ? 0 : scale * value;
}

static void run_pointwise(const struct steps *steps, const struct step *step,
                          double *const values[STEP_OPERANDS])
{
    struct tensor a, b;
    spread(steps, step, 0, &a);
    spread(steps, step, 1, &b);
    int last = a.rank - 1;
    double *result = values[step->result];
    for (uint64_t row = 0, rows = tensor_rows(&a); row < rows; row++) {
        const double *of_a = values[0] + tensor_row_offset(&a, row);
        const double *of_b = values[1] + tensor_row_offset(&b, row);
        for (int64_t i = 0; i < a.sizes[last]; i++)
            *result++ = pointwise_apply(&step->pointwise,
                                        scaled(step->scales[0], of_a[i * a.strides[last]]),
                                        scaled(step->scales[1], of_b[i * b.strides[last]]));
    }
}

static bool run_convolution(const struct steps *steps, const struct step *step,
                            struct context *context, double *const values[STEP_OPERANDS])
{
    if (step->scales[1] != 0)
        for (uint64_t i = tensor_count(tensor_at(steps, step, step->result), 0); i--;)
            values[step->result][i] *= step->scales[1];
    return convolution_add(&step->convolution, context, step->result, step->scales[0], values);
}

static bool run_steps(const struct work *work, struct context *context, double *const values[])
{
    const struct steps *steps = (const struct steps *)work;
    for (int i = 0; i < MOST_WORK_OPERANDS; i++)
        if (steps->constants[i] != 0)
            values[i][0] = steps->constants[i];
    for (const struct step *step = steps->steps; step < steps->steps + steps->count; step++) {
        double *const chosen[] = {values[step->operands[0]], values[step->operands[1]],
                                  values[step->operands[2]]};
        if (step->kind == STEP_POINTWISE)
            run_pointwise(steps, step, chosen);
        else if (!run_convolution(steps, step, context, chosen))
            return false;
    }
    return true;
}

cudnnStatus_t steps_submit(cudnnHandle_t handle, struct steps *steps)
{
    steps->work.compute = run_steps;
    return work_submit(handle, &steps->work, sizeof *steps);
}
