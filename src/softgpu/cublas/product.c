#include "softgpu/cublas/product.h"

#include <stdlib.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/driver/core/pool.h"

enum {
    TILE = PRODUCT_TILE,
    /* Few enough that a float holds the sum of this many products of bytes exactly. */
    SLICE = 512,
};

struct job {
    const struct product *product;
    product_finish *finish; /* may be NULL */
    const void *purpose;
    double alpha, beta;
    uint64_t tiles_down, tiles_across;
};

struct scratch {
    float a[TILE * SLICE], b[TILE * SLICE];
    float partial[TILE * TILE];
    double sum[TILE * TILE];
};

/* What OpenBLAS reads. */
struct panel {
    const void *start;
    int leading;
    enum CBLAS_TRANSPOSE operation;
};

static size_t offset_of(const struct matrices *matrices, int row, int column)
{
    return ((size_t)column * (size_t)matrices->leading + (size_t)row) * matrices->element->size;
}

/* The window is in op(matrix). A narrow format is widened into the buffer. */
static struct panel take_panel(const struct matrices *matrices, const uint8_t *bytes,
                               bool transposed, struct window window, float *buffer)
{
    if (transposed)
        window = (struct window){window.column, window.row, window.columns, window.rows};
    enum CBLAS_TRANSPOSE operation = transposed ? CblasTrans : CblasNoTrans;
    const uint8_t *corner = bytes + offset_of(matrices, window.row, window.column);
    if (!matrices->element->widen)
        return (struct panel){corner, matrices->leading, operation};
    for (int column = 0; column < window.columns; column++)
        matrices->element->widen(buffer + column * window.rows,
                                 corner + offset_of(matrices, 0, column), (size_t)window.rows);
    return (struct panel){buffer, window.rows, operation};
}

static void add_slice(const struct product *product, struct panel a, struct panel b,
                      struct window tile, int depth, struct scratch *scratch)
{
    if (product->a.element->type == CUDA_R_64F) {
        openblas.dgemm(CblasColMajor, a.operation, b.operation, tile.rows, tile.columns, depth, 1,
                       a.start, a.leading, b.start, b.leading, 1, scratch->sum, tile.rows);
        return;
    }
    openblas.sgemm(CblasColMajor, a.operation, b.operation, tile.rows, tile.columns, depth, 1,
                   a.start, a.leading, b.start, b.leading, 0, scratch->partial, tile.rows);
    for (int i = 0; i < tile.rows * tile.columns; i++)
        scratch->sum[i] += scratch->partial[i];
}

static bool multiply(const struct product *product, struct context *context, uint64_t index,
                     struct window tile, struct scratch *scratch)
{
    const uint8_t *a = matrices_reach(context, &product->a, index, false);
    const uint8_t *b = a ? matrices_reach(context, &product->b, index, false) : NULL;
    if (!b)
        return false;
    for (int done = 0, depth; done < product->depth; done += depth) {
        depth = (int)min_u64((uint64_t)(product->depth - done), SLICE);
        struct window of_a = {tile.row, done, tile.rows, depth};
        struct window of_b = {done, tile.column, depth, tile.columns};
        add_slice(product, take_panel(&product->a, a, product->transpose_a, of_a, scratch->a),
                  take_panel(&product->b, b, product->transpose_b, of_b, scratch->b), tile, depth,
                  scratch);
    }
    return true;
}

/* With a beta of 0, C may hold anything, NaN included. */
static void store_tile(const struct job *job, uint8_t *c, struct window tile, const double *sum)
{
    const struct element *element = job->product->c.element;
    for (int column = 0; column < tile.columns; column++) {
        uint8_t *at = c + offset_of(&job->product->c, tile.row, tile.column + column);
        for (int row = 0; row < tile.rows; row++, at += element->size) {
            double kept = job->beta == 0 ? 0 : job->beta * element->load(at);
            element->store(at, job->alpha * *sum++ + kept);
        }
    }
}

static void compute_tile(const struct job *job, struct context *context, uint64_t item,
                         struct scratch *scratch)
{
    const struct product *product = job->product;
    uint64_t index = item / job->tiles_down / job->tiles_across;
    struct window tile = {.row = (int)(item % job->tiles_down) * TILE,
                          .column = (int)(item / job->tiles_down % job->tiles_across) * TILE};
    tile.rows = (int)min_u64((uint64_t)(product->c.rows - tile.row), TILE);
    tile.columns = (int)min_u64((uint64_t)(product->c.columns - tile.column), TILE);

    uint8_t *c = job->finish ? NULL : matrices_reach(context, &product->c, index, true);
    if (!c && !job->finish)
        return;
    for (int i = 0; i < tile.rows * tile.columns; i++)
        scratch->sum[i] = 0;
    bool needs_operands = job->alpha != 0 && product->depth > 0;
    if (needs_operands && !multiply(product, context, index, tile, scratch))
        return;
    if (job->finish)
        job->finish(job->purpose, context, index, tile, scratch->sum);
    else
        store_tile(job, c, tile, scratch->sum);
}

static pthread_key_t scratch_key;

static void create_scratch_key(void)
{
    pthread_key_create(&scratch_key, free);
}

static void compute_tiles(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    struct scratch *scratch = pthread_getspecific(scratch_key);
    if (!scratch) {
        scratch = calloc(1, sizeof *scratch);
        pthread_setspecific(scratch_key, scratch);
    }
    if (!scratch) {
        static const struct error error = {"the host has no memory left to multiply matrices"};
        context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &error);
        return;
    }
    for (uint64_t item = first; item < first + count && !context->stopped; item++)
        compute_tile(job, context, item, scratch);
}

void product_run_with(const struct product *product, struct context *context,
                      product_finish *finish, const void *purpose)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_scratch_key);
    struct job job = {.product = product,
                      .finish = finish,
                      .purpose = purpose,
                      .tiles_down = ((uint64_t)product->c.rows + TILE - 1) / TILE,
                      .tiles_across = ((uint64_t)product->c.columns + TILE - 1) / TILE};
    uint64_t tiles;
    if (__builtin_mul_overflow(job.tiles_down * job.tiles_across, (uint64_t)product->batch, &tiles))
        tiles = UINT64_MAX; /* no such matrix is mapped, so the first tile faults */
    double complex alpha, beta;
    if (!scalar_read(context, &product->alpha, &alpha) ||
        !scalar_read(context, &product->beta, &beta))
        return;
    job.alpha = creal(alpha);
    job.beta = creal(beta);
    pool_run(context, compute_tiles, &job, tiles);
}

void product_run(const struct product *product, struct context *context)
{
    product_run_with(product, context, NULL, NULL);
}
