#include "softgpu/cudnn/convolution.h"

#include <stdatomic.h>
#include <string.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/driver/core/pool.h"

/* A block of patches has a row for each tap of some channels, and a column for each position. */
enum {
    BLOCK_ROWS = 256,
    BLOCK_VALUES = 1 << 16,
};

cudnnStatus_t convolution_fit(struct convolution *convolution, const struct tensor *x,
                              const struct tensor *w, const struct tensor *y)
{
    struct sliding *sliding = &convolution->sliding;
    if (w->rank != sliding->axes + 2 || sliding->axes > MOST_AXES)
        return CUDNN_STATUS_BAD_PARAM;
    memcpy(sliding->window, w->sizes + 2, sizeof sliding->window);
    cudnnStatus_t status = sliding_fit(sliding, x, y);
    if (status)
        return status;
    convolution->images = x->sizes[0];
    convolution->channels = w->sizes[1];
    convolution->groups = x->sizes[1] / w->sizes[1];
    if (!sliding_is_exact(sliding) || x->sizes[1] % w->sizes[1] ||
        w->sizes[0] % convolution->groups || w->sizes[0] != y->sizes[1])
        return CUDNN_STATUS_BAD_PARAM;
    convolution->filters = w->sizes[0] / convolution->groups;
    return CUDNN_STATUS_SUCCESS;
}

struct job {
    const struct convolution *convolution;
    enum convolution_operand result;
    double alpha;
    double *const *values;
    int64_t block_channels, block_positions;
    atomic_bool *is_out_of_memory;
};

struct block {
    int64_t image, group, channel, position;
    int channels, positions;
    int32_t *sources;
    double *patches;
};

/* Copies the block's part of x into its patches, or adds them to it. */
static void exchange_patches(const struct job *job, const struct block *block, bool is_adding)
{
    const struct convolution *c = job->convolution;
    int64_t taps = c->sliding.taps;
    int64_t first_plane = (block->image * c->groups + block->group) * c->channels + block->channel;
    double *plane = job->values[CONVOLUTION_X] + first_plane * c->sliding.inputs;
    double *row = block->patches;
    for (int channel = 0; channel < block->channels; channel++, plane += c->sliding.inputs) {
        for (int64_t tap = 0; tap < taps; tap++, row += block->positions) {
            int64_t place = c->mode == CUDNN_CONVOLUTION ? taps - 1 - tap : tap;
            const int32_t *sources = block->sources + place * block->positions;
            for (int i = 0; i < block->positions; i++) {
                if (!is_adding)
                    row[i] = sources[i] == IN_PADDING ? 0 : plane[sources[i]];
                else if (sources[i] != IN_PADDING)
                    plane[sources[i]] += row[i];
            }
        }
    }
}

static void multiply_block(const struct job *job, const struct block *block)
{
    const struct convolution *c = job->convolution;
    int filters = (int)c->filters, columns = block->positions;
    int rows = block->channels * (int)c->sliding.taps;
    int w_leading = (int)(c->channels * c->sliding.taps), y_leading = (int)c->sliding.positions;
    double *w = job->values[CONVOLUTION_W] + block->group * filters * w_leading +
                block->channel * c->sliding.taps;
    double *y = job->values[CONVOLUTION_Y] +
                (block->image * c->groups + block->group) * filters * y_leading + block->position;

    if (job->result == CONVOLUTION_X) {
        openblas.dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, rows, columns, filters, job->alpha,
                       w, w_leading, y, y_leading, 0, block->patches, columns);
        exchange_patches(job, block, true);
        return;
    }
    exchange_patches(job, block, false);
    if (job->result == CONVOLUTION_W)
        openblas.dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, filters, rows, columns, job->alpha,
                       y, y_leading, block->patches, columns, 1, w, w_leading);
    else
        openblas.dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, filters, columns, rows,
                       job->alpha, w, w_leading, block->patches, columns, 1, y, y_leading);
}

/*
 * An item is one group of an image, or for the filter's gradient one block of a group's channels.
 * No two add to the same value, so every run gives the same.
 */
static void multiply_item(const struct job *job, struct context *context, int64_t item,
                          struct block *block)
{
    const struct convolution *c = job->convolution;
    bool is_filter = job->result == CONVOLUTION_W;
    int64_t part = item / c->groups;
    int64_t first_channel = is_filter ? part * job->block_channels : 0;
    int64_t end_channel = is_filter ? first_channel + 1 : c->channels;
    int64_t first_image = is_filter ? 0 : part, end_image = is_filter ? c->images : part + 1;
    block->group = item % c->groups;
    for (block->image = first_image; block->image < end_image; block->image++) {
        for (block->channel = first_channel; block->channel < end_channel && !context->stopped;
             block->channel += job->block_channels) {
            block->channels = (int)min_u64(c->channels - block->channel, job->block_channels);
            multiply_block(job, block);
        }
    }
}

static void multiply_items(const void *purpose, struct context *context, uint64_t first,
                           uint64_t count)
{
    const struct job *job = purpose;
    const struct sliding *sliding = &job->convolution->sliding;
    size_t per_channel = (size_t)(sliding->taps * job->block_positions);
    struct block block = {.sources = calloc(per_channel, sizeof(int32_t)),
                          .patches = calloc(per_channel * job->block_channels, sizeof(double))};
    bool has_memory = block.sources && block.patches;
    if (!has_memory)
        *job->is_out_of_memory = true;
    for (; has_memory && block.position < sliding->positions && !context->stopped;
         block.position += block.positions) {
        block.positions = (int)min_u64(sliding->positions - block.position, job->block_positions);
        sliding_sources(sliding, block.position, block.positions, block.sources);
        for (uint64_t item = first; item < first + count; item++)
            multiply_item(job, context, (int64_t)item, &block);
    }
    free(block.sources);
    free(block.patches);
}

static int64_t how_many_fit(int64_t room, int64_t each, int64_t most)
{
    return (int64_t)min_u64(max_u64(room / each, 1), most);
}

bool convolution_add(const struct convolution *convolution, struct context *context,
                     enum convolution_operand result, double alpha,
                     double *const values[CONVOLUTION_OPERANDS])
{
    const struct sliding *sliding = &convolution->sliding;
    atomic_bool is_out_of_memory = false;
    struct job job = {convolution, result, alpha, values, .is_out_of_memory = &is_out_of_memory};
    job.block_channels = how_many_fit(BLOCK_ROWS, sliding->taps, convolution->channels);
    job.block_positions =
        how_many_fit(BLOCK_VALUES, job.block_channels * sliding->taps, sliding->positions);
    int64_t parts = result == CONVOLUTION_W ? (convolution->channels - 1) / job.block_channels + 1
                                            : convolution->images;
    pool_run(context, multiply_items, &job, (uint64_t)(parts * convolution->groups));
    return !is_out_of_memory;
}
