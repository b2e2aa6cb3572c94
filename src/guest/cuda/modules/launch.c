#include "guest/cuda/modules/launch.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/modules/function.h"
#include "guest/cuda/modules/launch_attributes.h"
#include "guest/cuda/modules/library.h"

static CUresult check_shape(const struct function *function, const struct launch_request *request)
{
    const int32_t *limits = function->object.context->device->attributes;
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (request->grid[axis] - 1 >=
                (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis] ||
            request->block[axis] - 1 >=
                (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis])
            return CUDA_ERROR_INVALID_VALUE;
        threads *= request->block[axis];
    }
    const int32_t *own = function->attributes;
    if (threads > (uint32_t)own[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK])
        return CUDA_ERROR_INVALID_VALUE;
    if (request->shared_size <= (uint32_t)own[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES])
        return CUDA_SUCCESS;
    uint32_t most = limits[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK];
    return request->cooperative && request->shared_size > most
               ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
               : CUDA_ERROR_INVALID_VALUE;
}

/* All of a cooperative launch's blocks must be on the device at once. */
static CUresult check_cooperative(const struct function *function,
                                  const struct launch_request *request)
{
    const int32_t *limits = function->object.context->device->attributes;
    if (!limits[CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH]) {
        report_unsupported("a cooperative launch on this device");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    int resident;
    const uint32_t *grid = request->grid, *block = request->block;
    CUresult status = api_cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &resident, function->object.handle, block[0] * block[1] * block[2], request->shared_size);
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t room = (uint64_t)resident * limits[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT];
    return (uint64_t)grid[0] * grid[1] * grid[2] <= room ? CUDA_SUCCESS
                                                         : CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
}

static bool find_packed(void **extra, struct bytes *packed)
{
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed->data = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
            packed->size = *(const size_t *)extra[1];
        else
            return false;
    }
    return packed->data;
}

static bool pack(const struct function *function, void **arguments, void **extra,
                 struct bytes *packed)
{
    static uint8_t values[MOST_PARAMETER_BYTES];
    if (extra) {
        bool enough =
            !arguments && find_packed(extra, packed) && packed->size >= function->parameter_bytes;
        packed->size = function->parameter_bytes;
        return enough;
    }
    *packed = (struct bytes){values, function->parameter_bytes};
    memset(values, 0, packed->size);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        if (!arguments || !arguments[i])
            return false;
        memcpy(values + function->parameters[i].offset, arguments[i], function->parameters[i].size);
    }
    return true;
}

/* May give up the lock, so it comes before the arguments are packed. */
static CUresult prepare(CUfunction *handle, struct function **function)
{
    CUresult status = kernel_as_function(handle);
    *function = object_find(*handle, HANDLE_FUNCTION);
    if (status != CUDA_SUCCESS)
        return status;
    return *function ? function_send_cache_preference(*function) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult launch_pack_node(CUDA_KERNEL_NODE_PARAMS *k, struct bytes *packed)
{
    struct function *function;
    CUresult status = prepare(&k->func, &function);
    if (status != CUDA_SUCCESS)
        return status;
    struct launch_request request = {.grid = {k->gridDimX, k->gridDimY, k->gridDimZ},
                                     .block = {k->blockDimX, k->blockDimY, k->blockDimZ},
                                     .shared_size = k->sharedMemBytes};
    *packed = (struct bytes){0};
    return pack(function, k->kernelParams, k->extra, packed) ? check_shape(function, &request)
                                                             : CUDA_ERROR_INVALID_VALUE;
}

static CUresult launch(CUfunction handle, struct launch_request *request, CUstream stream_handle,
                       void **arguments, void **extra)
{
    struct function *function;
    CUresult status = prepare(&handle, &function);
    if (status != CUDA_SUCCESS)
        return status;
    /* Nothing after this may give up the lock. */
    CUresult fit = check_shape(function, request);
    if (fit == CUDA_SUCCESS && request->cooperative)
        fit = check_cooperative(function, request);
    if (!pack(function, arguments, extra, &request->parameters))
        return CUDA_ERROR_INVALID_VALUE;
    struct stream *stream;
    status = order_submit(stream_handle, WORK_OBSERVABLE, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (stream->object.context != function->object.context)
        return capture_lose_work(stream, CUDA_ERROR_INVALID_HANDLE);
    if (fit != CUDA_SUCCESS)
        return capture_lose_work(stream, fit);
    request->stream = stream->object.id;
    request->function = function->object.id;
    return remote_launch(request);
}

CUresult api_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_size, CUstream stream, void **arguments, void **extra)
{
    struct launch_request request = {.grid = {grid_x, grid_y, grid_z},
                                     .block = {block_x, block_y, block_z},
                                     .shared_size = shared_size};
    return launch(function, &request, stream, arguments, extra);
}

CUresult api_cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned shared_size, CUstream stream,
                                       void **arguments)
{
    struct launch_request request = {.grid = {grid_x, grid_y, grid_z},
                                     .block = {block_x, block_y, block_z},
                                     .shared_size = shared_size,
                                     .cooperative = true};
    return launch(function, &request, stream, arguments, NULL);
}

CUresult api_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                              void **extra, CUstream default_stream)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    struct launch_request request = {
        .grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
        .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
        .shared_size = config->sharedMemBytes,
    };
    CUstream handle = config->hStream ? config->hStream : default_stream;
    struct stream *stream;
    bool cooperative = false;
    CUresult status = stream_find(handle, &stream);
    if (status == CUDA_SUCCESS)
        status = launch_attributes_check(config, stream->object.context->device, &cooperative);
    request.cooperative = cooperative;
    if (status == CUDA_SUCCESS)
        status = launch(function, &request, handle, arguments, extra);
    return status == CUDA_SUCCESS ? launch_attributes_record_events(config, handle) : status;
}
