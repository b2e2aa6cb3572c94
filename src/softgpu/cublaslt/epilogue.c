#include "softgpu/cublaslt/epilogue.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "softgpu/cublas/product.h"
#include "softgpu/cublaslt/layout.h"

_Static_assert(PRODUCT_TILE % 8 == 0, "no two tiles share a byte of a ReLU's mask");

struct matmul_command {
    struct command command;
    struct matmul matmul;
};

/* What the tiles of one member of the batch add up together. */
struct totals {
    pthread_mutex_t lock;
    double d_amax, aux_amax;
    double *gradient; /* for each row; NULL unless the epilogue has one */
};

/* A number for each row or column. */
struct numbers {
    const uint8_t *bytes; /* NULL if all are the same */
    const struct element *element;
    double value;
};

struct run {
    const struct matmul *matmul;
    struct matrices operands[LT_OPERANDS];
    uint64_t first; /* the member of the batch that the sums count from */
    double complex alpha, beta;
    struct numbers scales[LT_SCALES];
    struct totals *totals;
};

/* One member of the batch, in host memory. What is not needed is NULL. */
struct member {
    uint8_t *operands[LT_OPERANDS], *aux;
    const struct element *aux_element;
    struct numbers alpha, beta, bias;
    double d_amax, aux_amax;
};

static double number_at(const struct numbers *numbers, size_t place)
{
    return numbers->bytes ? numbers->element->load(numbers->bytes + place * numbers->element->size)
                          : numbers->value;
}

static uint8_t *reach_run(struct context *context, int32_t type, uint64_t address, uint64_t length,
                          int64_t stride, uint64_t index, bool writing)
{
    struct matrices run = {format_find(type), address, false, stride, (int)length, 1, (int)length};
    return matrices_reach(context, &run, index, writing);
}

static bool reach_numbers(struct context *context, struct numbers *numbers, int32_t type,
                          uint64_t address, uint64_t length, int64_t stride, uint64_t index)
{
    numbers->element = format_find(type);
    numbers->bytes = reach_run(context, type, address, length, stride, index, false);
    return numbers->bytes;
}

static bool reach_aux(const struct lt_product *product, struct context *context, uint64_t index,
                      struct member *member)
{
    const struct lt_operation *operation = &product->operation;
    const struct lt_layout *d = &product->layouts[LT_D];
    int per_element = operation->epilogue & LT_WITH_MASK ? 8 : 1;
    member->aux_element = format_find(per_element > 1 ? CUDA_R_8I : lt_aux_type(product));
    struct matrices aux = {.element = member->aux_element,
                           .address = operation->pointers[LT_AUX],
                           .stride = operation->aux_stride / per_element,
                           .rows = (int)lt_groups(d->rows, per_element),
                           .columns = (int)d->columns,
                           .leading = (int)operation->aux_leading / per_element};
    bool is_input = operation->epilogue & (LT_RELU_GRADIENT | LT_GELU_GRADIENT);
    return (member->aux = matrices_reach(context, &aux, index, !is_input));
}

static bool reach_member(const struct run *run, struct context *context, uint64_t index,
                         struct member *member)
{
    const struct matmul *matmul = run->matmul;
    const struct lt_operation *operation = &matmul->product.operation;
    uint64_t rows = matmul->product.layouts[LT_D].rows;
    *member = (struct member){.alpha.value = creal(run->alpha), .beta.value = creal(run->beta)};
    bool has_betas = operation->pointer_mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    /* With a beta of 0, C may hold anything, or be nowhere. */
    for (int i = has_betas || run->beta != 0 ? LT_C : LT_D; i <= LT_D; i++)
        if (!(member->operands[i] = matrices_reach(context, &run->operands[i], index, i == LT_D)))
            return false;
    return (operation->pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE ||
            reach_numbers(context, &member->alpha, operation->scale_type, matmul->alpha.address,
                          rows, operation->alpha_stride, index)) &&
           (!has_betas || reach_numbers(context, &member->beta, operation->scale_type,
                                        matmul->beta.address, rows, 0, 0)) &&
           (!(operation->epilogue & CUBLASLT_EPILOGUE_BIAS) ||
            reach_numbers(context, &member->bias, lt_bias_type(&matmul->product),
                          operation->pointers[LT_BIAS], rows, operation->bias_stride, index)) &&
           (!(operation->epilogue & LT_WITH_AUX) ||
            reach_aux(&matmul->product, context, index, member));
}

static uint8_t *element_at(const struct run *run, uint8_t *const *operands, enum lt_operand operand,
                           size_t row, size_t column)
{
    size_t place = layout_place(&run->matmul->product.layouts[operand], row, column);
    return operands[operand] + place * run->operands[operand].element->size;
}

/* Of op(A) or op(B). */
static double complex factor_at(const struct run *run, uint8_t *const *operands,
                                enum lt_operand operand, size_t row, size_t column)
{
    int32_t transpose = run->matmul->product.operation.transposes[operand];
    double complex value = element_get(run->operands[operand].element,
                                       transpose ? element_at(run, operands, operand, column, row)
                                                 : element_at(run, operands, operand, row, column));
    return transpose == CUBLAS_OP_C ? conj(value) : value;
}

/* cuBLASLt's GELU is the approximation by tanh. */
#define GELU_SLOPE 0.7978845608028654
#define GELU_CUBIC 0.044715

static double gelu_tanh(double x)
{
    return tanh(GELU_SLOPE * (x + GELU_CUBIC * x * x * x));
}

static double gelu_derivative(double x)
{
    double t = gelu_tanh(x);
    return (1 + t) / 2 + x / 2 * (1 - t * t) * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x);
}

static double activate(const struct run *run, struct member *member, size_t row, size_t column,
                       double x)
{
    const struct lt_operation *operation = &run->matmul->product.operation;
    int32_t epilogue = operation->epilogue;
    size_t place = column * (size_t)operation->aux_leading + row;
    if (member->aux && epilogue & LT_WITH_MASK) {
        uint8_t *byte = member->aux + place / 8, bit = 1 << place % 8;
        if (epilogue & LT_RELU_GRADIENT)
            return *byte & bit ? x : 0;
        *byte = x > 0 ? *byte | bit : *byte & ~bit;
    } else if (member->aux) {
        uint8_t *input = member->aux + place * member->aux_element->size;
        if (epilogue & LT_GELU_GRADIENT)
            return x * gelu_derivative(member->aux_element->load(input));
        member->aux_amax = fmax(member->aux_amax, fabs(x));
        member->aux_element->store(input, x * number_at(&run->scales[LT_AUX_SCALE], 0));
    }
    if (epilogue & CUBLASLT_EPILOGUE_GELU)
        return x / 2 * (1 + gelu_tanh(x));
    return epilogue & CUBLASLT_EPILOGUE_RELU && x < 0 ? 0 : x;
}

static void finish_real(const void *purpose, struct context *context, uint64_t index,
                        struct window tile, const double *sums)
{
    const struct run *run = purpose;
    struct member member;
    if (!reach_member(run, context, run->first + index, &member))
        return;
    const struct element *c = run->operands[LT_C].element, *d = run->operands[LT_D].element;
    double c_scale = number_at(&run->scales[LT_C_SCALE], 0),
           d_scale = number_at(&run->scales[LT_D_SCALE], 0);
    double gradient[PRODUCT_TILE] = {0};
    for (int column = tile.column; column < tile.column + tile.columns; column++) {
        double b_scale = number_at(&run->scales[LT_B_SCALE], column);
        for (int row = tile.row; row < tile.row + tile.rows; row++) {
            double x = *sums++ * number_at(&member.alpha, row) *
                       number_at(&run->scales[LT_A_SCALE], row) * b_scale;
            if (member.operands[LT_C])
                x += number_at(&member.beta, row) * c_scale *
                     c->load(element_at(run, member.operands, LT_C, row, column));
            x = activate(run, &member, row, column, x + number_at(&member.bias, row));
            gradient[row - tile.row] += x;
            if (fabs(x) > member.d_amax)
                member.d_amax = fabs(x);
            d->store(element_at(run, member.operands, LT_D, row, column), x * d_scale);
        }
    }
    struct totals *totals = run->totals;
    pthread_mutex_lock(&totals->lock);
    totals->d_amax = fmax(totals->d_amax, member.d_amax);
    totals->aux_amax = fmax(totals->aux_amax, member.aux_amax);
    for (int i = 0; totals->gradient && i < tile.rows; i++)
        totals->gradient[tile.row + i] += gradient[i];
    pthread_mutex_unlock(&totals->lock);
}

/* cuBLAS's sums are real, so only its tiles are of use here. */
static void finish_complex(const void *purpose, struct context *context, uint64_t index,
                           struct window tile, const double *sums)
{
    (void)sums;
    const struct run *run = purpose;
    struct member member;
    uint8_t **at = member.operands;
    size_t depth = run->alpha == 0 ? 0 : lt_depth(&run->matmul->product);
    if (!reach_member(run, context, index, &member))
        return;
    for (int i = LT_A; depth && i <= LT_B; i++)
        if (!(at[i] = matrices_reach(context, &run->operands[i], index, false)))
            return;
    const struct element *element = run->operands[LT_D].element;
    for (int column = tile.column; column < tile.column + tile.columns && !context->stopped;
         column++)
        for (int row = tile.row; row < tile.row + tile.rows; row++) {
            double complex x = 0;
            for (size_t k = 0; k < depth; k++)
                x += factor_at(run, at, LT_A, row, k) * factor_at(run, at, LT_B, k, column);
            x *= run->alpha;
            if (at[LT_C])
                x += run->beta * element_get(element, element_at(run, at, LT_C, row, column));
            element_put(element, element_at(run, at, LT_D, row, column), x);
        }
}

/* Moves a batch on, so that it starts with this member. It has no arrays of pointers. */
static struct matrices from_member(struct matrices matrices, uint64_t index)
{
    matrices.address += index * (uint64_t)matrices.stride * matrices.element->size;
    return matrices;
}

static void multiply(const struct run *run, struct context *context, int count)
{
    const struct lt_product *described = &run->matmul->product;
    const struct lt_layout *d = &described->layouts[LT_D];
    bool is_complex = lt_is_complex(d->type);
    bool has_alphas = described->operation.pointer_mode > CUBLASLT_POINTER_MODE_DEVICE;
    struct product product = {.a = from_member(run->operands[LT_A], run->first),
                              .b = from_member(run->operands[LT_B], run->first),
                              .c = {.rows = (int)d->rows, .columns = (int)d->columns},
                              .transpose_a = is_stored_transposed(described, LT_A),
                              .transpose_b = is_stored_transposed(described, LT_B),
                              .alpha.value = !is_complex && (has_alphas || run->alpha != 0),
                              .depth = (int)lt_depth(described),
                              .batch = count};
    product_run_with(&product, context, is_complex ? finish_complex : finish_real, run);
}

/* The sums along k of op(A)'s rows, or of op(B)'s columns. */
static void sum_factor(const struct run *run, struct context *context, enum lt_operand operand,
                       size_t length)
{
    uint8_t *at[LT_OPERANDS] = {0};
    size_t depth = lt_depth(&run->matmul->product);
    if (!depth ||
        !(at[operand] = matrices_reach(context, &run->operands[operand], run->first, false)))
        return;
    for (size_t k = 0; k < depth && !context->stopped; k++)
        for (size_t i = 0; i < length; i++)
            run->totals->gradient[i] += creal(operand == LT_A ? factor_at(run, at, LT_A, i, k)
                                                              : factor_at(run, at, LT_B, k, i));
}

static void multiply_with_gradient(const struct run *run, struct context *context)
{
    const struct lt_product *product = &run->matmul->product;
    const struct lt_operation *operation = &product->operation;
    bool is_of_b = operation->epilogue & CUBLASLT_EPILOGUE_BGRADB;
    size_t length = is_of_b ? product->layouts[LT_D].columns : product->layouts[LT_D].rows;
    const struct element *element = format_find(lt_bias_type(product));
    uint8_t *bias = reach_run(context, element->type, operation->pointers[LT_BIAS], length,
                              operation->bias_stride, run->first, true);
    if (!bias)
        return;
    if (!(operation->epilogue & LT_BIAS_GRADIENT))
        multiply(run, context, 1);
    double *gradient = run->totals->gradient = calloc(length, sizeof *gradient);
    if (!gradient) {
        static const struct error error = {"the host has no memory left for a bias gradient"};
        context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &error);
        return;
    }
    if (operation->epilogue & LT_BIAS_GRADIENT)
        multiply(run, context, 1);
    else
        sum_factor(run, context, is_of_b ? LT_B : LT_A, length);
    for (size_t i = 0; i < length; i++)
        element->store(bias + i * element->size, gradient[i]);
    run->totals->gradient = NULL;
    free(gradient);
}

static bool read_scales(struct run *run, struct context *context)
{
    const struct lt_product *product = &run->matmul->product;
    for (int i = 0; i < LT_SCALES; i++) {
        struct numbers *scale = &run->scales[i];
        uint64_t address = product->operation.pointers[i];
        *scale = (struct numbers){.value = 1};
        if (address && !reach_numbers(context, scale, CUDA_R_32F, address,
                                      lt_scale_bytes(product, i).end / sizeof(float), 0, 0))
            return false;
        if (!product->operation.scale_modes[i])
            *scale = (struct numbers){.value = number_at(scale, 0)};
    }
    return true;
}

static void store_if_wanted(struct context *context, int32_t type, uint64_t address, double value)
{
    uint8_t *bytes = address ? reach_run(context, type, address, 1, 0, 0, true) : NULL;
    if (bytes)
        format_find(type)->store(bytes, value);
}

static void run_matmul(const struct command *command, struct context *context)
{
    const struct matmul *matmul = &((const struct matmul_command *)command)->matmul;
    const struct lt_product *product = &matmul->product;
    const struct lt_layout *d = &product->layouts[LT_D];
    struct totals totals = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct run run = {.matmul = matmul, .totals = &totals};
    if (!d->rows || !d->columns || !scalar_read(context, &matmul->alpha, &run.alpha) ||
        !scalar_read(context, &matmul->beta, &run.beta) || !read_scales(&run, context))
        return;
    for (int i = 0; i < LT_OPERANDS; i++)
        run.operands[i] = layout_matrices(&product->layouts[i], matmul->operands[i]);
    if (product->operation.epilogue & LT_WITH_BIAS & ~CUBLASLT_EPILOGUE_BIAS)
        for (; run.first < (uint64_t)d->batch_count && !context->stopped; run.first++)
            multiply_with_gradient(&run, context);
    else
        multiply(&run, context, d->batch_count);
    store_if_wanted(context, CUDA_R_32F, product->operation.pointers[LT_D_AMAX], totals.d_amax);
    store_if_wanted(context, CUDA_R_32F, product->operation.pointers[LT_AUX_AMAX], totals.aux_amax);
    /* Nothing is emulated. */
    store_if_wanted(context, CUDA_R_32I, product->emulation.mantissa_bits, -1);
}

struct command *matmul_command(const struct matmul *matmul)
{
    struct matmul_command *command = command_create(COMMAND_KERNEL, sizeof *command, run_matmul);
    if (command)
        command->matmul = *matmul;
    return (struct command *)command;
}
