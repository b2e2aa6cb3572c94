#include "softgpu/driver/work/cooperative.h"

#include <stdlib.h>

#include "softgpu/driver/code/module.h"
#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/memory/address_map.h"

/* Each grid has its own bytes there. Linux maps nothing so low, so no allocation is hidden. */
#define WORKSPACE_ADDRESS 0xf00

struct grid {
    struct ptx_launch launch;
    struct device *device;
    uint64_t workspace;
    uint64_t *unfinished;            /* the numbers of blocks */
    struct ptx_executor **executors; /* by block; NULL once it has finished */
};

static bool resolve(void *memory, uint64_t address, struct ptx_span *span)
{
    struct grid *grid = memory;
    if (!range_within(address, 1, WORKSPACE_ADDRESS, sizeof(uint64_t)))
        return address_map_resolve(grid->device, address, span);
    *span =
        (struct ptx_span){WORKSPACE_ADDRESS, sizeof(uint64_t), (uint8_t *)&grid->workspace, true};
    return true;
}

static void print(void *grid, const char *text, size_t length)
{
    console_print(((struct grid *)grid)->device, text, length);
}

static void print_assertion(void *grid, const char *text, size_t length)
{
    console_print_assertion(((struct grid *)grid)->device, text, length);
}

static void advance_blocks(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    const struct grid *grid = job;
    for (uint64_t i = first; i < first + count && !context->stopped; i++) {
        uint64_t block = grid->unfinished[i];
        struct error error;
        bool finished;
        enum ptx_status status =
            ptx_advance_block(grid->executors[block], &grid->launch, block, &finished, &error);
        if (status != PTX_OK && status != PTX_CANCELLED)
            context_fault(context, result_of_ptx(status), &error);
        if (finished) {
            ptx_executor_free(grid->executors[block]);
            grid->executors[block] = NULL;
        }
    }
}

static void run_rounds(struct grid *grid, struct context *context, uint64_t count)
{
    while (count && !context->stopped) {
        pool_run(context, advance_blocks, grid, count);
        uint64_t kept = 0;
        for (uint64_t i = 0; i < count; i++)
            if (grid->executors[grid->unfinished[i]])
                grid->unfinished[kept++] = grid->unfinished[i];
        count = kept;
    }
}

void cooperative_run(const struct ptx_launch *launch, struct context *context)
{
    uint64_t count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    struct grid grid = {*launch, context->device, 0, calloc(count, sizeof *grid.unfinished),
                        calloc(count, sizeof *grid.executors)};
    grid.launch.resolve = resolve;
    grid.launch.print = print;
    grid.launch.print_assertion = print_assertion;
    grid.launch.memory = &grid;
    grid.launch.grid_workspace = WORKSPACE_ADDRESS;

    uint64_t ready = 0;
    for (; grid.unfinished && grid.executors && ready < count; ready++) {
        grid.unfinished[ready] = ready;
        grid.executors[ready] = ptx_executor_create((uint32_t)(ready % launch->multiprocessors));
        if (!grid.executors[ready])
            break;
    }
    static const struct error no_memory = {"the host has no memory left for a cooperative launch"};
    if (ready == count)
        run_rounds(&grid, context, count);
    else
        context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    while (ready)
        ptx_executor_free(grid.executors[--ready]);
    free(grid.executors);
    free(grid.unfinished);
}
