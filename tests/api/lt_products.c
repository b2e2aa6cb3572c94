/* cuBLASLt's products and transforms, against plain loops. */
#include <complex.h>
#include <math.h>

#include "lt_problem.h"

/* A alone is transposed, which is all that FP8 and bytes allow. */
static const struct shape small = {32, 16, 16, 1, {true, false}, {0}};

static struct types types_of(cublasComputeType_t compute, cudaDataType scale, cudaDataType input,
                             cudaDataType output)
{
    return (struct types){compute, scale, {input, input, output, output}};
}

static void skip_if_the_gpu_lacks(const struct problem *problem)
{
    cublasLtMatmulHeuristicResult_t best;
    if (problem_suggest(problem, &best) == CUBLAS_STATUS_NOT_SUPPORTED)
        skip();
}

static void check_plain(cublasLtHandle_t handle, struct types types, struct shape shape)
{
    struct problem problem;
    problem_create(&problem, handle, types, shape);
    problem_expect(&problem, 2, -1);
    problem_check(&problem, 0);
    problem_free(&problem);
}

static void every_usual_type_multiplies(void **state)
{
    const struct types all[] = {
        floats,
        halves,
        types_of(CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F),
        types_of(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F),
        types_of(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF),
        types_of(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8I, CUDA_R_32F),
        types_of(CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F),
        types_of(CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F),
        types_of(CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I),
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        check_plain(*state, all[i], small);
}

static void each_matrix_may_be_transposed_or_in_row_order(void **state)
{
    for (unsigned bits = 0; bits < 32; bits++)
        check_plain(
            *state, floats,
            (struct shape){
                7, 19, 5, 2, {bits & 1, bits & 2}, {bits & 4, bits & 8, bits & 16, bits & 16}});
}

static void a_large_uneven_product_is_right_with_no_algorithm(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, (struct shape){201, 195, 515, 1, {0}, {0}});
    problem_expect(&problem, 2, -1);
    assert_ok(problem_multiply(&problem, NULL));
    problem_compare(&problem, 0);
    problem_free(&problem);
}

static void a_batch_may_be_arrays_of_pointers(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, (struct shape){9, 5, 6, 3, {0}, {0}});
    for (int i = 0; i < OPERANDS; i++) {
        SET_LAYOUT(problem.layouts[i], BATCH_MODE, uint32_t, CUBLASLT_BATCH_MODE_POINTER_ARRAY);
        SET_LAYOUT(problem.layouts[i], STRIDED_BATCH_OFFSET, int64_t, 0);
        problem.operands[i] = problem.matrices[i].pointers;
    }
    problem_expect(&problem, 2, -1);
    problem_check(&problem, 0);
    problem_free(&problem);
}

static void c_may_be_d_or_one_column_or_nothing(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, small);
    problem.operands[C] = problem.operands[D];
    FOR_EACH (&problem, index, row, column) {
        double *d = problem_at(&problem, D, index, row, column);
        *d = 2 * problem_sum(&problem, index, row, column) - *d;
    }
    problem_check(&problem, 0);

    problem.operands[C] = problem.matrices[C].device;
    SET_LAYOUT(problem.layouts[C], LD, int64_t, 0);
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, D, index, row, column) =
            2 * problem_sum(&problem, index, row, column) - *problem_at(&problem, C, index, row, 0);
    problem_check(&problem, 0);

    SET_LAYOUT(problem.layouts[C], LD, int64_t, problem.matrices[C].leading);
    problem.operands[C] = NULL;
    problem_set_scalars(&problem, 3, 0);
    problem_expect(&problem, 3, 0);
    problem_check(&problem, 0);
    problem_free(&problem);
}

static void complex_operands_may_be_conjugated(void **state)
{
    const _Alignas(16) float complex a[] = {1 + 2 * I, 3 - I, -2 * I, 4}, b[] = {2 - I, 1 + I};
    const _Alignas(16) float complex c[] = {I, 5}, alpha = I, beta = 2;
    float complex *on_device = (float complex *)words, found[2];
    device_write(on_device, a, sizeof a);
    device_write(on_device + 32, b, sizeof b);
    device_write(on_device + 64, c, sizeof c);
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t square, column;
    assert_ok(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_C_32F));
    assert_ok(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                             &(int32_t){CUBLAS_OP_C}, sizeof(int32_t)));
    assert_ok(cublasLtMatrixLayoutInit(&square, CUDA_C_32F, 2, 2, 2));
    assert_ok(cublasLtMatrixLayoutInit(&column, CUDA_C_32F, 2, 1, 2));
    assert_ok(cublasLtMatmul(*state, &operation, &alpha, on_device, &square, on_device + 32,
                             &column, &beta, on_device + 64, &column, on_device + 96, &column, NULL,
                             NULL, 0, stream));
    assert_ok(cudaStreamSynchronize(stream));
    device_read(found, on_device + 96, sizeof found);
    for (size_t i = 0; i < 2; i++)
        assert_computed(found[i] == alpha * (conjf(a[2 * i]) * b[0] + conjf(a[2 * i + 1]) * b[1]) +
                                        beta * c[i],
                        true);
}

static void scalars_on_the_device_are_read_in_stream_order(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, small);
    SET(&problem, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    problem.alpha = words;
    problem.beta = words + 64;
    assert_ok(problem_multiply(&problem, NULL));
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_ok(cudaMemcpyAsync(words, &(float){3}, sizeof(float), cudaMemcpyHostToDevice, stream));
    assert_ok(
        cudaMemcpyAsync(words + 64, &(float){2}, sizeof(float), cudaMemcpyHostToDevice, stream));
    problem_expect(&problem, 3, 2);
    problem_check(&problem, 0);
    problem_free(&problem);
}

static double as_byte(double value)
{
    return fmin(fmax(value, -128), 127);
}

static void check_vector_mode(cublasLtHandle_t handle, cublasLtPointerMode_t mode)
{
    struct problem problem;
    problem_create(&problem, handle, bytes_to_bytes, small);
    struct matrix alphas = matrix_create(CUDA_R_32F, small.m, 1, 1, 7);
    struct matrix betas = matrix_create(CUDA_R_32F, small.m, 1, 1, 8);
    bool has_betas = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    double beta = mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO ? 0 : -1;
    SET(&problem, POINTER_MODE, int32_t, mode);
    problem.alpha = alphas.device;
    problem.beta = has_betas ? betas.device : problem.beta;
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, D, index, row, column) = as_byte(
            alphas.values[row] * problem_sum(&problem, index, row, column) +
            (has_betas ? betas.values[row] : beta) * *problem_at(&problem, C, index, row, column));
    /* The rehearsal's H100 has only the mode with beta on the host. */
    cublasLtMatmulHeuristicResult_t best;
    observe(problem_suggest(&problem, &best));
    if (kernels_run() || mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST) {
        skip_if_the_gpu_lacks(&problem);
        problem_check(&problem, 0);
    }
    matrix_free(&alphas);
    matrix_free(&betas);
    problem_free(&problem);
}

static void alpha_may_be_a_vector(void **state)
{
    check_vector_mode(*state, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
}

static void beta_may_be_a_vector_too_or_zero(void **state)
{
    check_vector_mode(*state, CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    check_vector_mode(*state, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
}

static void bytes_saturate(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, bytes_to_bytes, small);
    problem_set_scalars(&problem, 9, 1);
    problem_expect(&problem, 9, 1);
    int saturated = 0;
    FOR_EACH (&problem, index, row, column) {
        double *d = problem_at(&problem, D, index, row, column);
        saturated += as_byte(*d) != *d;
        *d = as_byte(*d);
    }
    assert_true(saturated);
    problem_check(&problem, 0);
    problem_free(&problem);
}

static double gelu(double x)
{
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3))));
}

static double activation(cublasLtEpilogue_t epilogue, double x)
{
    return epilogue & CUBLASLT_EPILOGUE_GELU   ? gelu(x)
           : epilogue & CUBLASLT_EPILOGUE_RELU ? fmax(x, 0)
                                               : x;
}

/* With one for each member of the batch. */
static struct matrix give_bias(struct problem *problem, cudaDataType type, int length)
{
    struct matrix bias = matrix_create(type, length, 1, problem->shape.batch, 9);
    SET(problem, BIAS_POINTER, void *, bias.device);
    SET(problem, BIAS_BATCH_STRIDE, int64_t, (int64_t)bias.stride);
    return bias;
}

static void a_bias_is_added_before_relu_or_gelu(void **state)
{
    static const cublasLtEpilogue_t epilogues[] = {
        CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS,
        CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS};
    for (size_t i = 0; i < 2 * sizeof epilogues / sizeof *epilogues; i++) {
        cublasLtEpilogue_t epilogue = epilogues[i / 2];
        struct problem problem;
        problem_create(&problem, *state, i % 2 ? halves : floats,
                       (struct shape){24, 10, 8, 2, {true, false}, {0}});
        SET(&problem, EPILOGUE, uint32_t, epilogue);
        struct matrix bias = give_bias(&problem, problem.types.operands[D], problem.shape.m);
        bool has_bias = epilogue & CUBLASLT_EPILOGUE_BIAS;
        if (!has_bias)
            SET(&problem, BIAS_POINTER, void *, NULL);
        problem_set_scalars(&problem, 0.125, 0.25);
        problem_expect(&problem, 0.125, 0.25);
        FOR_EACH (&problem, index, row, column) {
            double *d = problem_at(&problem, D, index, row, column);
            *d = activation(epilogue, *d + (has_bias ? *matrix_at(&bias, index, row, 0) : 0));
        }
        problem_check(&problem, epilogue & CUBLASLT_EPILOGUE_GELU ? 0.01 : 0);
        matrix_free(&bias);
        problem_free(&problem);
    }
}

/* The forward pass leaves in its auxiliary matrix what the backward one needs. */
static void check_training(cublasLtHandle_t handle, cublasLtEpilogue_t forward,
                           cublasLtEpilogue_t backward)
{
    struct problem problem;
    problem_create(&problem, handle, floats, (struct shape){200, 195, 4, 2, {0}, {0}});
    bool is_relu = forward & CUBLASLT_EPILOGUE_RELU, has_bias = forward & CUBLASLT_EPILOGUE_BIAS;
    struct matrix inputs = matrix_create(CUDA_R_32F, 200, 195, 2, 10);
    struct matrix bias = give_bias(&problem, CUDA_R_32F, problem.shape.m);
    if (!has_bias)
        SET(&problem, BIAS_POINTER, void *, NULL);
    SET(&problem, EPILOGUE, uint32_t, forward);
    SET(&problem, EPILOGUE_AUX_POINTER, void *, inputs.device);
    SET(&problem, EPILOGUE_AUX_LD, int64_t, is_relu ? 256 : inputs.leading);
    SET(&problem, EPILOGUE_AUX_BATCH_STRIDE, int64_t, is_relu ? 256 * 195 : (int64_t)inputs.stride);
    /* No input is then 0, where ReLU has no slope. */
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, C, index, row, column) = 1;
    matrix_upload(&problem.matrices[C]);
    problem_set_scalars(&problem, 0.25, 0.125);
    problem_expect(&problem, 0.25, 0.125);
    FOR_EACH (&problem, index, row, column) {
        double *d = problem_at(&problem, D, index, row, column),
               *x = matrix_at(&inputs, index, row, column);
        *x = *d + (has_bias ? *matrix_at(&bias, index, row, 0) : 0);
        *d = activation(forward, *x);
    }
    problem_check(&problem, is_relu ? 0 : 0.005);
    if (!is_relu)
        assert_matrix_on_device(&inputs, 0);

    SET(&problem, EPILOGUE, uint32_t, backward);
    problem_set_scalars(&problem, 1, 0);
    FOR_EACH (&problem, index, row, column) {
        const double x = *matrix_at(&inputs, index, row, column), step = 0x1p-20;
        double slope = (activation(forward, x + step) - activation(forward, x - step)) / (2 * step);
        double *d = problem_at(&problem, D, index, row, column),
               *sum = matrix_at(&bias, index, row, 0);
        *d = slope * problem_sum(&problem, index, row, column);
        if (has_bias)
            *sum = (column ? *sum : 0) + *d;
    }
    problem_check(&problem, is_relu ? 0 : 0.05);
    assert_matrix_on_device(&bias, is_relu ? 0 : 0.5);
    matrix_free(&inputs);
    matrix_free(&bias);
    problem_free(&problem);
}

static void relu_leaves_a_mask_for_its_gradient(void **state)
{
    check_training(*state, CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_DRELU);
    check_training(*state, CUBLASLT_EPILOGUE_RELU_AUX_BIAS, CUBLASLT_EPILOGUE_DRELU_BGRAD);
}

static void gelu_leaves_its_input_for_its_gradient(void **state)
{
    check_training(*state, CUBLASLT_EPILOGUE_GELU_AUX, CUBLASLT_EPILOGUE_DGELU);
    check_training(*state, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU_BGRAD);
}

static void a_bias_gradient_sums_either_operand_along_k(void **state)
{
    for (int operand = A; operand <= B; operand++) {
        struct problem problem;
        problem_create(&problem, *state, floats, (struct shape){24, 40, 9, 1, {false, true}, {0}});
        int length = operand == A ? problem.shape.m : problem.shape.n;
        struct matrix bias = give_bias(&problem, CUDA_R_32F, length);
        SET(&problem, EPILOGUE, uint32_t,
            operand == A ? CUBLASLT_EPILOGUE_BGRADA : CUBLASLT_EPILOGUE_BGRADB);
        for (int i = 0; i < length; i++) {
            bias.values[i] = 0;
            for (int k = 0; k < problem.shape.k; k++)
                bias.values[i] += operand == A ? *problem_at(&problem, A, 0, i, k)
                                               : *problem_at(&problem, B, 0, k, i);
        }
        problem_set_scalars(&problem, 1, -1);
        problem_expect(&problem, 1, -1);
        problem_check(&problem, 0);
        assert_matrix_on_device(&bias, 0);
        matrix_free(&bias);
        problem_free(&problem);
    }
}

static float *device_float(size_t place, float value)
{
    device_write(words + 64 * place, &value, sizeof value);
    return (float *)words + 64 * place;
}

/* To the nearest with four significant bits, and a tie to the even one. */
static double as_e4m3(double value)
{
    int exponent;
    frexp(fmax(fabs(value), 0x1p-6), &exponent);
    return fmin(fmax(ldexp(rint(ldexp(value, 4 - exponent)), exponent - 4), -448), 448);
}

static void fp8_is_scaled_on_the_way_in_and_out_and_gives_its_amax(void **state)
{
    const struct types types = {CUBLAS_COMPUTE_32F,
                                CUDA_R_32F,
                                {CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_16BF, CUDA_R_8F_E4M3}};
    struct problem problem;
    problem_create(&problem, *state, types, small);
    struct matrix bias = give_bias(&problem, CUDA_R_16BF, small.m);
    float *amax = device_float(3, 1e6f), largest = 0, found;
    SET(&problem, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(&problem, A_SCALE_POINTER, void *, device_float(0, 0.25f));
    SET(&problem, B_SCALE_POINTER, void *, device_float(1, 8));
    SET(&problem, D_SCALE_POINTER, void *, device_float(2, 4));
    SET(&problem, AMAX_D_POINTER, void *, amax);
    skip_if_the_gpu_lacks(&problem);
    problem_expect(&problem, 2 * 0.25 * 8, -1);
    FOR_EACH (&problem, index, row, column) {
        double *d = problem_at(&problem, D, index, row, column);
        largest = fmaxf(largest, (float)fabs(*d + bias.values[row]));
        *d = as_e4m3(4 * (*d + bias.values[row]));
    }
    assert_true(4 * largest > 448);
    problem_check(&problem, 0);
    device_read(&found, amax, sizeof found);
    assert_computed(found == largest, true);
    matrix_free(&bias);
    problem_free(&problem);
}

static void fp8_may_have_a_scale_for_each_row_and_column(void **state)
{
    struct problem problem;
    problem_create(&problem, *state,
                   types_of(CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_32F), small);
    struct matrix of_a = matrix_create(CUDA_R_32F, small.m, 1, 1, 7);
    struct matrix of_b = matrix_create(CUDA_R_32F, small.n, 1, 1, 8);
    SET(&problem, A_SCALE_POINTER, void *, of_a.device);
    SET(&problem, B_SCALE_POINTER, void *, of_b.device);
    SET(&problem, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    SET(&problem, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    skip_if_the_gpu_lacks(&problem);
    problem_set_scalars(&problem, 1, 0);
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, D, index, row, column) =
            of_a.values[row] * of_b.values[column] * problem_sum(&problem, index, row, column);
    problem_check(&problem, 0);
    matrix_free(&of_a);
    matrix_free(&of_b);
    problem_free(&problem);
}

/* A span that was taken to be any longer would leave the allocation, and the product would fault.
 */
static void each_pointer_may_end_where_its_memory_does(void **state)
{
    enum {
        M = 32,
        N = 16,
        K = 16,
        LEADING = 48,
        SIZE = 4 * MEBIBYTE
    };
    const size_t sizes[] = {(size_t)M * LEADING * 4 - (LEADING - K) * 4, M * 4,
                            (N - 1) * 16 + M / 8};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct problem problem;
        problem_create(&problem, *state, floats, small);
        char *memory = device_alloc(SIZE), *last = memory + ((SIZE - sizes[i]) & ~(size_t)15);
        assert_ok(cudaMemset(memory, 0, SIZE));
        assert_ok(cudaDeviceSynchronize());
        SET_LAYOUT(problem.layouts[A], LD, int64_t, LEADING);
        problem.operands[A] = i == 0 ? last : memory;
        SET(&problem, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU_AUX_BIAS);
        SET(&problem, BIAS_POINTER, void *, i == 1 ? last : memory);
        SET(&problem, EPILOGUE_AUX_POINTER, void *, i == 2 ? last : memory + MEBIBYTE);
        SET(&problem, EPILOGUE_AUX_LD, int64_t, 128);
        FOR_EACH (&problem, index, row, column)
            *problem_at(&problem, D, index, row, column) =
                fmax(-*problem_at(&problem, C, index, row, column), 0);
        assert_ok(problem_multiply(&problem, NULL));
        problem_compare(&problem, 0);
        device_free(memory);
        problem_free(&problem);
    }
}

static void a_captured_product_keeps_its_descriptors_and_scalars(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, (struct shape){12, 11, 10, 1, {0}, {0}});
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cublasLtMatmulHeuristicResult_t best;
    assert_ok(problem_suggest(&problem, &best));
    assert_ok(problem_multiply(&problem, &best.algo));
    cudaGraphExec_t executable = finish_capture(stream);
    problem_compare(&problem, 0);
    problem_set_scalars(&problem, 5, 5);
    SET(&problem, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU);
    run_graph(executable);
    problem_expect(&problem, 2, -1);
    problem_compare(&problem, 0);
    assert_ok(cudaGraphExecDestroy(executable));
    problem_free(&problem);
}

static void a_new_shape_does_not_wait_for_its_stream(void **state)
{
    struct problem first, second;
    problem_create(&first, *state, floats, (struct shape){16, 16, 14, 1, {0}, {0}});
    problem_create(&second, *state, floats, (struct shape){16, 16, 15, 1, {0}, {0}});
    /* Loading a kernel waits for the device. */
    assert_ok(problem_multiply(&first, NULL));
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    gate_await_arrival(&gate);
    assert_ok(problem_multiply(&second, NULL));
    gate_open(&gate);
    problem_expect(&second, 2, -1);
    problem_compare(&second, 0);
    problem_free(&first);
    problem_free(&second);
}

static void a_transform_adds_transposes_and_converts(void **state)
{
    /* As k equals n, op(A) has the shape of C. */
    struct problem problem;
    const struct types types = {
        CUBLAS_COMPUTE_32F, CUDA_R_32F, {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_16F}};
    problem_create(&problem, *state, types,
                   (struct shape){21, 6, 6, 2, {true, false}, {[D] = true}});
    cublasLtMatrixTransformDesc_t transform;
    assert_ok(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
    assert_ok(cublasLtMatrixTransformDescSetAttribute(transform,
                                                      CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA,
                                                      &(int32_t){CUBLAS_OP_T}, sizeof(int32_t)));
    void *const *operands = problem.operands;
    const cublasLtMatrixLayout_t *layouts = problem.layouts;
    assert_ok(cublasLtMatrixTransform(*state, transform, problem.alpha, operands[A], layouts[A],
                                      problem.beta, operands[C], layouts[C], operands[D],
                                      layouts[D], stream));
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, D, index, row, column) =
            2 * *problem_at(&problem, A, index, row, column) -
            *problem_at(&problem, C, index, row, column);
    problem_compare(&problem, 0);

    assert_ok(cublasLtMatrixTransformDescSetAttribute(
        transform, CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE,
        &(int32_t){CUBLASLT_POINTER_MODE_DEVICE}, sizeof(int32_t)));
    assert_ok(cublasLtMatrixTransform(*state, transform, device_float(0, 3), operands[A],
                                      layouts[A], device_float(1, 0), NULL, NULL, operands[D],
                                      layouts[D], stream));
    FOR_EACH (&problem, index, row, column)
        *problem_at(&problem, D, index, row, column) =
            3 * *problem_at(&problem, A, index, row, column);
    problem_compare(&problem, 0);
    assert_int_equal(cublasLtMatrixTransform(*state, transform, words, operands[B], layouts[B],
                                             words, NULL, NULL, operands[D], layouts[D], stream),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasLtMatrixTransformDescDestroy(transform));
    problem_free(&problem);
}

static void a_transform_lays_bytes_out_in_tiles(void **state)
{
    enum {
        ROWS = 40,
        COLUMNS = 35,
        GROUP = 64 * 32
    };
    const float one = 1, zero = 0;
    struct matrix plain = matrix_create(CUDA_R_8I, ROWS, COLUMNS, 1, 1);
    cublasLtMatrixTransformDescOpaque_t transform;
    cublasLtMatrixLayoutOpaque_t from, to;
    assert_ok(cublasLtMatrixTransformDescInit(&transform, CUDA_R_32F));
    assert_ok(cublasLtMatrixLayoutInit(&from, CUDA_R_8I, ROWS, COLUMNS, plain.leading));
    assert_ok(cublasLtMatrixLayoutInit(&to, CUDA_R_8I, ROWS, COLUMNS, GROUP));
    for (int is_shuffled = 0; is_shuffled <= 1; is_shuffled++) {
        SET_LAYOUT(&to, ORDER, int32_t,
                   is_shuffled ? CUBLASLT_ORDER_COL32_2R_4R4 : CUBLASLT_ORDER_COL32);
        assert_ok(cublasLtMatrixTransform(*state, &transform, &one, plain.device, &from, &zero,
                                          NULL, NULL, words, &to, stream));
        assert_ok(cudaStreamSynchronize(stream));
        int8_t found[2][64][32];
        device_read(found, words, sizeof found);
        for (int row = 0; row < ROWS; row++) {
            int line = is_shuffled ? (row & 33) | (row & 6) << 2 | (row & 24) >> 2 : row;
            for (int column = 0; column < COLUMNS; column++)
                assert_computed(found[column / 32][line][column % 32] ==
                                    (int)*matrix_at(&plain, 0, row, column),
                                true);
        }
    }
    matrix_free(&plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LT_TEST(every_usual_type_multiplies),
        LT_TEST(each_matrix_may_be_transposed_or_in_row_order),
        LT_TEST(a_large_uneven_product_is_right_with_no_algorithm),
        LT_TEST(a_batch_may_be_arrays_of_pointers),
        LT_TEST(c_may_be_d_or_one_column_or_nothing),
        LT_TEST(complex_operands_may_be_conjugated),
        LT_TEST(scalars_on_the_device_are_read_in_stream_order),
        LT_TEST(alpha_may_be_a_vector),
        LT_TEST(beta_may_be_a_vector_too_or_zero),
        LT_TEST(bytes_saturate),
        LT_TEST(a_bias_is_added_before_relu_or_gelu),
        LT_TEST(relu_leaves_a_mask_for_its_gradient),
        LT_TEST(gelu_leaves_its_input_for_its_gradient),
        LT_TEST(a_bias_gradient_sums_either_operand_along_k),
        LT_TEST(fp8_is_scaled_on_the_way_in_and_out_and_gives_its_amax),
        LT_TEST(fp8_may_have_a_scale_for_each_row_and_column),
        LT_TEST(each_pointer_may_end_where_its_memory_does),
        LT_TEST(a_captured_product_keeps_its_descriptors_and_scalars),
        LT_TEST(a_new_shape_does_not_wait_for_its_stream),
        LT_TEST(a_transform_adds_transposes_and_converts),
        LT_TEST(a_transform_lays_bytes_out_in_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
