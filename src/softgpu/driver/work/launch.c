/* Kernel launches: checked at the call, then run block by block on the pool. */
#include <stdalign.h>
#include <string.h>

#include "softgpu/driver/code/module.h"
#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/order/stream.h"
#include "softgpu/driver/work/cooperative.h"

enum {
    PARAMETER_ALIGNMENT = 16
};

struct kernel_launch {
    struct command command;
    struct module *module;
    struct ptx_launch ptx;
    alignas(PARAMETER_ALIGNMENT) uint8_t parameters[];
};

static pthread_key_t executor_key;
static _Atomic uint64_t launches_run;

static void free_executor(void *executor)
{
    ptx_executor_free(executor);
}

static void create_executor_key(void)
{
    pthread_key_create(&executor_key, free_executor);
}

static struct ptx_executor *this_threads_executor(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_executor_key);
    struct ptx_executor *executor = pthread_getspecific(executor_key);
    if (!executor) {
        executor = ptx_executor_create(pool_lane());
        pthread_setspecific(executor_key, executor);
    }
    return executor;
}

static void run_blocks(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    struct error error;
    struct ptx_executor *executor = this_threads_executor();
    enum ptx_status status = PTX_OUT_OF_MEMORY;
    if (executor)
        status = ptx_run_blocks(executor, job, first, count, &error);
    else
        fail(&error, "the host has no memory left to run a kernel");
    if (status != PTX_OK && status != PTX_CANCELLED)
        context_fault(context, result_of_ptx(status), &error);
}

static void run_kernel(const struct command *command, struct context *context)
{
    struct ptx_held_stores held = {0};
    struct ptx_launch ptx = ((const struct kernel_launch *)command)->ptx;
    ptx.held_stores = &held;
    ptx.serial = ++launches_run;
    pool_run(context, run_blocks, &ptx, (uint64_t)ptx.grid[0] * ptx.grid[1] * ptx.grid[2]);
    ptx_release_stores(&held);
}

static void run_cooperative_kernel(const struct command *command, struct context *context)
{
    cooperative_run(&((const struct kernel_launch *)command)->ptx, context);
}

static void dispose_launch(struct command *command)
{
    module_release(((struct kernel_launch *)command)->module);
}

static bool fits(const uint32_t size[3], uint32_t width, uint32_t height, uint32_t depth)
{
    return size[0] && size[0] <= width && size[1] && size[1] <= height && size[2] &&
           size[2] <= depth;
}

static CUresult check_shape(const struct function *function, const struct ptx_launch *shape)
{
    const struct ptx_kernel_info *info = function->info;
    const uint32_t *grid = shape->grid, *block = shape->block;
    if (!fits(grid, MAX_GRID_WIDTH, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a grid cannot be %u x %u x %u blocks (kernel %s)",
                      grid[0], grid[1], grid[2], info->name);
    if (!fits(block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH) ||
        block[0] * block[1] * block[2] > min_u64(info->max_threads, MAX_BLOCK_THREADS) ||
        (info->required_block[0] && memcmp(block, info->required_block, sizeof shape->block) != 0))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a block cannot be %u x %u x %u threads (kernel %s)", block[0], block[1],
                      block[2], info->name);
    if (shape->dynamic_shared_bytes > (uint32_t)function->max_dynamic_shared_bytes)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%u bytes of dynamic shared memory are over the limit of %d, which "
                      "cuFuncSetAttribute raises (kernel %s)",
                      shape->dynamic_shared_bytes, function->max_dynamic_shared_bytes, info->name);
    return CUDA_SUCCESS;
}

static CUresult check_residency(const struct function *function, const struct ptx_launch *shape)
{
    const uint32_t *grid = shape->grid, *block = shape->block;
    unsigned room = function->module->context->device->multiprocessors *
                    (unsigned)function_resident_blocks(function, block[0] * block[1] * block[2],
                                                       shape->dynamic_shared_bytes);
    if ((uint64_t)grid[0] * grid[1] * grid[2] > room)
        return refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                      "a cooperative launch of kernel %s can have at most %u such blocks",
                      function->info->name, room);
    return CUDA_SUCCESS;
}

static bool gather_parameters(const struct ptx_kernel_info *info, void **values, uint8_t *packed)
{
    for (uint32_t i = 0; i < info->parameter_count; i++) {
        if (!values || !values[i])
            return false;
        memcpy(packed + info->parameters[i].offset, values[i], info->parameters[i].size);
    }
    return true;
}

static bool take_packed_parameters(const struct ptx_kernel_info *info, void **extra,
                                   uint8_t *packed)
{
    const void *buffer = NULL;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            size = *(const size_t *)extra[1];
        else
            return false;
    }
    if (!info->parameter_count)
        return true;
    const struct ptx_parameter *last = &info->parameters[info->parameter_count - 1];
    size_t needed = last->offset + last->size;
    if (!buffer || size < needed || size > align_up(needed, PARAMETER_ALIGNMENT))
        return false;
    memcpy(packed, buffer, needed);
    return true;
}

static CUresult submit_launch(const struct function *function, struct stream *stream,
                              const struct ptx_launch *shape, bool cooperative, void **values,
                              void **extra)
{
    const struct ptx_kernel_info *info = function->info;
    struct kernel_launch *launch =
        command_create(COMMAND_KERNEL, sizeof *launch + info->parameter_bytes,
                       cooperative ? run_cooperative_kernel : run_kernel);
    if (!launch)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(launch->parameters, 0, info->parameter_bytes);
    bool complete = extra ? !values && take_packed_parameters(info, extra, launch->parameters)
                          : gather_parameters(info, values, launch->parameters);
    if (!complete) {
        command_release(&launch->command);
        return refuse(CUDA_ERROR_INVALID_VALUE, "the arguments do not match those of kernel %s",
                      info->name);
    }

    launch->module = function->module;
    launch->module->references++;
    launch->command.dispose = dispose_launch;
    launch->command.shape[0] = cooperative;
    launch->ptx = *shape;
    launch->ptx.stack_bytes = (uint32_t)stream->context->limits[CU_LIMIT_STACK_SIZE];
    launch->ptx.kernel = function->kernel;
    launch->ptx.parameters = launch->parameters;
    launch->ptx.multiprocessors = stream->context->device->multiprocessors;
    launch->ptx.resolve = address_map_resolve;
    launch->ptx.memory = stream->context->device;
    launch->ptx.print = console_print;
    launch->ptx.print_assertion = console_print_assertion;
    stream->context->has_printed |= info->prints;
    launch->ptx.cancel = &stream->context->stopped;
    return stream_submit(stream, &launch->command);
}

static CUresult launch_kernel(CUfunction function_handle, const struct ptx_launch *shape,
                              bool cooperative, CUstream stream_handle, void **values, void **extra)
{
    struct function *function;
    struct stream *stream;
    driver_lock();
    CUresult result = context_object(&function_kind, function_handle, (void **)&function);
    if (!result)
        result = stream_find(stream_handle, &stream);
    if (!result)
        result = check_shape(function, shape);
    if (!result && cooperative)
        result = check_residency(function, shape);
    return driver_unlock(
        result ? result : submit_launch(function, stream, shape, cooperative, values, extra));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **values, void **extra)
{
    struct ptx_launch shape = {.grid = {grid_x, grid_y, grid_z},
                               .block = {block_x, block_y, block_z},
                               .dynamic_shared_bytes = shared_bytes};
    return launch_kernel(function, &shape, false, stream, values, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **values)
{
    struct ptx_launch shape = {.grid = {grid_x, grid_y, grid_z},
                               .block = {block_x, block_y, block_z},
                               .dynamic_shared_bytes = shared_bytes};
    return launch_kernel(function, &shape, true, stream, values, NULL);
}
