#include "blas_checks.h"

#include <cublas_v2.h>
#include <math.h>

#include "check.h"
#include "matrix.h"

struct types {
    cublasComputeType_t compute;
    cudaDataType scale, input, output;
};

struct gemm {
    struct types types;
    int m, n, k;
    cublasOperation_t on_a, on_b;
    double beta;
    int batch; /* 0 for the call that takes none */
    bool by_pointer, scalars_on_device;
};

enum {
    ALPHA = 2
};

static const struct types floats = {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F};
static const struct types halves = {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F};
static const struct types mixed = {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F};

static struct matrix create_operand(const struct gemm *gemm, cublasOperation_t operation, int rows,
                                    int columns, int batch, unsigned seed)
{
    return matrix_create(gemm->types.input, operation ? columns : rows, operation ? rows : columns,
                         batch, seed);
}

static double element(const struct matrix *matrix, cublasOperation_t operation, int index, int row,
                      int column)
{
    return *matrix_at(matrix, index, operation ? column : row, operation ? row : column);
}

static void multiply_on_host(const struct gemm *gemm, const struct matrix *a,
                             const struct matrix *b, const struct matrix *c)
{
    for (int i = 0; i < c->batch * gemm->m * gemm->n; i++) {
        int row = i % gemm->m, column = i / gemm->m % gemm->n, index = i / gemm->m / gemm->n;
        double sum = 0, *result = matrix_at(c, index, row, column);
        for (int j = 0; j < gemm->k; j++)
            sum += element(a, gemm->on_a, index, row, j) * element(b, gemm->on_b, index, j, column);
        *result = ALPHA * sum + (gemm->beta == 0 ? 0 : gemm->beta * *result);
    }
}

static cublasStatus_t multiply_on_device(cublasHandle_t blas, const struct gemm *gemm,
                                         const double *scalars, const struct matrix *a,
                                         const struct matrix *b, const struct matrix *c)
{
    if (!gemm->batch)
        return cublasGemmEx(blas, gemm->on_a, gemm->on_b, gemm->m, gemm->n, gemm->k, scalars,
                            a->device, a->type, a->leading, b->device, b->type, b->leading,
                            scalars + 1, c->device, c->type, c->leading, gemm->types.compute,
                            CUBLAS_GEMM_DEFAULT);
    if (gemm->by_pointer)
        return cublasGemmBatchedEx(blas, gemm->on_a, gemm->on_b, gemm->m, gemm->n, gemm->k, scalars,
                                   (const void **)a->pointers, a->type, a->leading,
                                   (const void **)b->pointers, b->type, b->leading, scalars + 1,
                                   c->pointers, c->type, c->leading, gemm->batch,
                                   gemm->types.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    return cublasGemmStridedBatchedEx(
        blas, gemm->on_a, gemm->on_b, gemm->m, gemm->n, gemm->k, scalars, a->device, a->type,
        a->leading, (long long)a->stride, b->device, b->type, b->leading, (long long)b->stride,
        scalars + 1, c->device, c->type, c->leading, (long long)c->stride, gemm->batch,
        gemm->types.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

static void check_gemm(cublasHandle_t blas, struct gemm gemm)
{
    int batch = gemm.batch ? gemm.batch : 1;
    struct matrix a = create_operand(&gemm, gemm.on_a, gemm.m, gemm.k, batch, 1);
    struct matrix b = create_operand(&gemm, gemm.on_b, gemm.k, gemm.n, batch, 2);
    struct matrix c = matrix_create(gemm.types.output, gemm.m, gemm.n, batch, 3);
    if (gemm.beta == 0) {
        *matrix_at(&c, 0, 1, 1) = NAN;
        matrix_upload(&c);
    }
    double scalars[2] = {0};
    encode_number(gemm.types.scale, ALPHA, &scalars[0]);
    encode_number(gemm.types.scale, gemm.beta, &scalars[1]);
    double *device_scalars = device_copy_of(scalars, sizeof scalars);

    assert_ok(cublasSetPointerMode(blas, gemm.scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE
                                                                : CUBLAS_POINTER_MODE_HOST));
    assert_ok(multiply_on_device(blas, &gemm, gemm.scalars_on_device ? device_scalars : scalars, &a,
                                 &b, &c));
    scalars[0] = scalars[1] = 0; /* the call has taken them */
    assert_ok(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));

    multiply_on_host(&gemm, &a, &b, &c);
    /* Only bfloat16 has too few digits for these sums. */
    assert_matrix_on_device(&c, c.type == CUDA_R_16BF ? 1 : 0);
    device_free(device_scalars);
    matrix_free(&a);
    matrix_free(&b);
    matrix_free(&c);
}

void gemm_takes_every_documented_real_type(void **state)
{
    const struct types all[] = {
        floats,
        halves,
        mixed,
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F_FAST_16F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
        {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        check_gemm(*state, (struct gemm){all[i], 24, 12, 32, .on_a = CUBLAS_OP_T, .beta = -1});
}

void gemm_transposes_either_operand(void **state)
{
    for (int i = 0; i < 9; i++)
        check_gemm(*state, (struct gemm){i % 2 ? mixed : floats, 7, 5, 11, .on_a = i % 3,
                                         .on_b = i / 3, .beta = 3});
}

void gemm_is_right_on_large_uneven_shapes(void **state)
{
    const struct types doubles = {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F};
    check_gemm(*state, (struct gemm){floats, 201, 197, 19, .on_b = CUBLAS_OP_T, .beta = 1});
    check_gemm(*state, (struct gemm){mixed, 389, 3, 1031, .on_a = CUBLAS_OP_T, .beta = 1});
    check_gemm(*state, (struct gemm){mixed, 5, 203, 517, .on_b = CUBLAS_OP_T, .beta = 1});
    check_gemm(*state, (struct gemm){doubles, 195, 4, 1027, .beta = 1});
}

void gemm_batches_by_stride_and_by_pointer(void **state)
{
    for (int i = 0; i < 4; i++)
        check_gemm(*state, (struct gemm){i / 2 ? halves : floats, 17, 9, 24, .on_a = CUBLAS_OP_T,
                                         .beta = 1, .batch = 5, .by_pointer = i % 2});
}

void gemm_ignores_c_when_beta_is_zero(void **state)
{
    check_gemm(*state, (struct gemm){floats, 8, 8, 8, .beta = 0});
    check_gemm(*state, (struct gemm){halves, 8, 8, 8, .beta = 0});
}

void gemm_reads_scalars_from_the_device(void **state)
{
    check_gemm(*state, (struct gemm){floats, 9, 6, 4, .beta = -2, .scalars_on_device = true});
    check_gemm(*state, (struct gemm){halves, 9, 6, 4, .beta = -2, .scalars_on_device = true});
}

struct trsm {
    cublasSideMode_t side;
    cublasFillMode_t triangle;
    cublasOperation_t operation;
    cublasDiagType_t diagonal;
};

/* An element of op(A), which has nothing outside its triangle, whatever is stored there. */
static double triangular(const struct trsm *trsm, const struct matrix *a, int index, int row,
                         int column)
{
    if (row == column && trsm->diagonal == CUBLAS_DIAG_UNIT)
        return 1;
    bool lower = (trsm->triangle == CUBLAS_FILL_MODE_LOWER) == (trsm->operation == CUBLAS_OP_N);
    bool inside = lower ? row >= column : row <= column;
    return inside ? element(a, trsm->operation, index, row, column) : 0;
}

/* Builds B from a known X, and expects X back. */
static void check_trsm(cublasHandle_t blas, struct trsm trsm)
{
    const int m = 6, n = 5, batch = 3, order = trsm.side == CUBLAS_SIDE_LEFT ? m : n;
    const float alpha = 0.5f;
    struct matrix a = matrix_create(CUDA_R_32F, order, order, batch, 4);
    struct matrix x = matrix_create(CUDA_R_32F, m, n, batch, 5);
    struct matrix b = matrix_create(CUDA_R_32F, m, n, batch, 5);
    for (int i = 0; i < batch * order; i++)
        *matrix_at(&a, i / order, i % order, i % order) = 4;
    for (int i = 0; i < batch * m * n; i++) {
        int row = i % m, column = i / m % n, index = i / m / n;
        double sum = 0;
        for (int j = 0; j < order; j++)
            sum += trsm.side == CUBLAS_SIDE_LEFT
                       ? triangular(&trsm, &a, index, row, j) * *matrix_at(&x, index, j, column)
                       : *matrix_at(&x, index, row, j) * triangular(&trsm, &a, index, j, column);
        *matrix_at(&b, index, row, column) = sum / alpha;
    }
    matrix_upload(&a);
    struct matrix right_side = x;
    right_side.values = b.values;
    matrix_upload(&right_side);

    assert_ok(cublasStrsmBatched(blas, trsm.side, trsm.triangle, trsm.operation, trsm.diagonal, m,
                                 n, &alpha, (const float **)a.pointers, a.leading,
                                 (float **)x.pointers, x.leading, batch));
    assert_matrix_on_device(&x, 1e-3);
    matrix_free(&a);
    matrix_free(&b);
    matrix_free(&x);
}

void trsm_solves_every_kind_of_triangle(void **state)
{
    for (int i = 0; i < 16; i++)
        check_trsm(*state, (struct trsm){i & 1, i >> 1 & 1, i >> 2 & 1, i >> 3});
}
