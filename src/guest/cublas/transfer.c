/* Copies of vectors and matrices between host and device. A vector is a matrix of one row. */
#include "forwarders.h"
#include "guest/extension.h"
#include "protocol/span.h"

struct transfer {
    int64_t rows, columns, element_size;
    const void *source;
    int64_t source_leading;
    void *target;
    int64_t target_leading;
    bool is_vector;
};

static bool fits_in_memory(const struct transfer *t, int64_t leading)
{
    struct span span = span_repeat(span_of(t->rows), t->columns, leading);
    return span_bound((wide)span.end * t->element_size) < SPAN_LIMIT;
}

static CUDA_MEMCPY2D describe(const struct transfer *t)
{
    size_t size = (size_t)t->element_size;
    /* Without gaps it is one run, which travels much faster than many short rows. */
    bool is_run = t->columns == 1 || (t->source_leading == t->rows && t->target_leading == t->rows);
    size_t width = size * (size_t)t->rows * (size_t)(is_run ? t->columns : 1);
    return (CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = (uintptr_t)t->source,
        .srcPitch = is_run ? width : size * (size_t)t->source_leading,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = (uintptr_t)t->target,
        .dstPitch = is_run ? width : size * (size_t)t->target_leading,
        .WidthInBytes = width,
        .Height = is_run ? 1 : (size_t)t->columns,
    };
}

/* With no stream, it is complete on return. */
static cublasStatus_t transfer(struct transfer t, const cudaStream_t *stream)
{
    if (t.rows < 0 || t.element_size <= 0 || t.source_leading <= 0 || t.target_leading <= 0 ||
        (t.columns < 0 && !t.is_vector))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!t.rows || !t.columns)
        return CUBLAS_STATUS_SUCCESS;
    if (t.columns < 0 || t.source_leading < t.rows || t.target_leading < t.rows ||
        !fits_in_memory(&t, t.source_leading) || !fits_in_memory(&t, t.target_leading))
        return CUBLAS_STATUS_MAPPING_ERROR;
    uint64_t context;
    if (extension()->need_context(&context) != CUDA_SUCCESS)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    CUDA_MEMCPY2D copy = describe(&t);
    CUresult status = stream ? cuMemcpy2DAsync(&copy, *stream) : cuMemcpy2D(&copy);
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

/* The addresses say which way a copy goes, so each Get is a Set. */
cublasStatus_t bare_cublasSetMatrix_64(int64_t rows, int64_t columns, int64_t size, const void *a,
                                       int64_t lda, void *b, int64_t ldb)
{
    return transfer((struct transfer){rows, columns, size, a, lda, b, ldb, false}, NULL);
}

cublasStatus_t bare_cublasGetMatrix_64(int64_t rows, int64_t columns, int64_t size, const void *a,
                                       int64_t lda, void *b, int64_t ldb)
{
    return bare_cublasSetMatrix_64(rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t bare_cublasSetMatrix(int rows, int columns, int size, const void *a, int lda,
                                    void *b, int ldb)
{
    return bare_cublasSetMatrix_64(rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t bare_cublasGetMatrix(int rows, int columns, int size, const void *a, int lda,
                                    void *b, int ldb)
{
    return bare_cublasSetMatrix_64(rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t bare_cublasSetMatrixAsync_64(int64_t rows, int64_t columns, int64_t size,
                                            const void *a, int64_t lda, void *b, int64_t ldb,
                                            cudaStream_t stream)
{
    return transfer((struct transfer){rows, columns, size, a, lda, b, ldb, false}, &stream);
}

cublasStatus_t bare_cublasGetMatrixAsync_64(int64_t rows, int64_t columns, int64_t size,
                                            const void *a, int64_t lda, void *b, int64_t ldb,
                                            cudaStream_t stream)
{
    return bare_cublasSetMatrixAsync_64(rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t bare_cublasSetMatrixAsync(int rows, int columns, int size, const void *a, int lda,
                                         void *b, int ldb, cudaStream_t stream)
{
    return bare_cublasSetMatrixAsync_64(rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t bare_cublasGetMatrixAsync(int rows, int columns, int size, const void *a, int lda,
                                         void *b, int ldb, cudaStream_t stream)
{
    return bare_cublasSetMatrixAsync_64(rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t bare_cublasSetVector_64(int64_t n, int64_t size, const void *x, int64_t incx,
                                       void *y, int64_t incy)
{
    return transfer((struct transfer){1, n, size, x, incx, y, incy, true}, NULL);
}

cublasStatus_t bare_cublasGetVector_64(int64_t n, int64_t size, const void *x, int64_t incx,
                                       void *y, int64_t incy)
{
    return bare_cublasSetVector_64(n, size, x, incx, y, incy);
}

cublasStatus_t bare_cublasSetVector(int n, int size, const void *x, int incx, void *y, int incy)
{
    return bare_cublasSetVector_64(n, size, x, incx, y, incy);
}

cublasStatus_t bare_cublasGetVector(int n, int size, const void *x, int incx, void *y, int incy)
{
    return bare_cublasSetVector_64(n, size, x, incx, y, incy);
}

cublasStatus_t bare_cublasSetVectorAsync_64(int64_t n, int64_t size, const void *x, int64_t incx,
                                            void *y, int64_t incy, cudaStream_t stream)
{
    return transfer((struct transfer){1, n, size, x, incx, y, incy, true}, &stream);
}

cublasStatus_t bare_cublasGetVectorAsync_64(int64_t n, int64_t size, const void *x, int64_t incx,
                                            void *y, int64_t incy, cudaStream_t stream)
{
    return bare_cublasSetVectorAsync_64(n, size, x, incx, y, incy, stream);
}

cublasStatus_t bare_cublasSetVectorAsync(int n, int size, const void *x, int incx, void *y,
                                         int incy, cudaStream_t stream)
{
    return bare_cublasSetVectorAsync_64(n, size, x, incx, y, incy, stream);
}

cublasStatus_t bare_cublasGetVectorAsync(int n, int size, const void *x, int incx, void *y,
                                         int incy, cudaStream_t stream)
{
    return bare_cublasSetVectorAsync_64(n, size, x, incx, y, incy, stream);
}
