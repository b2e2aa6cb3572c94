/* Launching kernels, and asking about them. */
#include "guest/cudart/entry.h"
#include "guest/cudart/registry.h"

/* A kernel's arguments may themselves launch kernels, so configurations nest. */
static _Thread_local cudaLaunchConfig_t pushed[16];
static _Thread_local unsigned pushed_count;

unsigned bare___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size, void *stream)
{
    if (pushed_count == COUNT_OF(pushed))
        return leave(cudaErrorMemoryAllocation);
    pushed[pushed_count++] = (cudaLaunchConfig_t){grid, block, shared_size, stream, NULL, 0};
    return 0;
}

cudaError_t bare___cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_size,
                                            cudaStream_t *stream)
{
    if (!pushed_count)
        return leave(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &pushed[--pushed_count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_size = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

static bool exceeds(uint64_t value, CUdevice_attribute limit)
{
    CUdevice device = 0;
    int most = 0;
    cuCtxGetDevice(&device);
    cuDeviceGetAttribute(&most, limit, device);
    return value == 0 || value > (uint64_t)most;
}

/* The driver calls such a launch an invalid value. CUDA 12's runtime has its own name for it. */
static bool suits_no_kernel(dim3 grid, dim3 block)
{
    return exceeds(grid.x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
           exceeds(grid.y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y) ||
           exceeds(grid.z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z) ||
           exceeds(block.z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z) ||
           exceeds((uint64_t)block.x * block.y * block.z,
                   CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
}

cudaError_t api_cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                    void **arguments, cudaStream_t default_stream)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "one layout");
    if (!config || config->dynamicSmemBytes > UINT32_MAX)
        return cudaErrorInvalidValue;
    CUfunction function;
    cudaError_t status = registry_launchable(kernel, &function);
    if (status != cudaSuccess)
        return status;
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig launch = {
        grid.x,
        grid.y,
        grid.z,
        block.x,
        block.y,
        block.z,
        config->dynamicSmemBytes,
        config->stream ? config->stream : default_stream,
        (CUlaunchAttribute *)config->attrs,
        config->numAttrs,
    };
    status = from_driver(cuLaunchKernelEx(&launch, function, arguments, NULL));
    return CUDART_VERSION < 13000 && status == cudaErrorInvalidValue && suits_no_kernel(grid, block)
               ? cudaErrorInvalidConfiguration
               : status;
}

cudaError_t api_cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                 size_t shared_size, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {grid, block, shared_size, stream, NULL, 0};
    return api_cudaLaunchKernelExC(&config, kernel, arguments, STREAM_LEGACY);
}

cudaError_t api___cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                   size_t shared_size, cudaStream_t stream)
{
    return api_cudaLaunchKernel(kernel, grid, block, arguments, shared_size, stream);
}

cudaError_t api_cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block,
                                            void **arguments, size_t shared_size,
                                            cudaStream_t stream)
{
    cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    cudaLaunchConfig_t config = {grid, block, shared_size, stream, &cooperative, 1};
    return api_cudaLaunchKernelExC(&config, kernel, arguments, STREAM_LEGACY);
}

cudaError_t api_cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel)
{
    CUfunction function;
    cudaError_t status = attributes ? registry_function(kernel, &function) : cudaErrorInvalidValue;
    if (status == cudaErrorInvalidResourceHandle)
        status = from_driver(cuKernelGetFunction(&function, (CUkernel)kernel));
    int values[FUNCTION_SETTING_COUNT] = {0};
    if (status == cudaSuccess)
        status = from_driver(extension()->inherited_settings(function, values));
    if (status != cudaSuccess)
        return status;
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
        .clusterDimMustBeSet = values[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET],
        .requiredClusterWidth = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
        .requiredClusterHeight = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT],
        .requiredClusterDepth = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH],
        .clusterSchedulingPolicyPreference =
            values[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE],
        .nonPortableClusterSizeAllowed =
            values[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED],
    };
    return cudaSuccess;
}

cudaError_t api_cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute,
                                     int value)
{
    CUdevice device;
    cudaError_t status = registry_set(kernel, setting_of_attribute(attribute), value);
    if (status != cudaErrorInvalidResourceHandle || cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return status;
    return from_driver(
        cuKernelSetAttribute((CUfunction_attribute)attribute, value, (CUkernel)kernel, device));
}

cudaError_t api_cudaFuncSetCacheConfig(const void *kernel, enum cudaFuncCache config)
{
    CUdevice device;
    cudaError_t status = registry_set(kernel, FUNCTION_CACHE_CONFIG, (int)config);
    if (status != cudaErrorInvalidResourceHandle || cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return status;
    return from_driver(cuKernelSetCacheConfig((CUkernel)kernel, (CUfunc_cache)config, device));
}

cudaError_t api_cudaGetFuncBySymbol(cudaFunction_t *function, const void *kernel)
{
    cudaFunction_t unwanted;
    cudaError_t status = registry_function(kernel, function ? function : &unwanted);
    return status == cudaErrorInvalidResourceHandle ? cudaErrorInvalidDeviceFunction : status;
}

cudaError_t api_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *kernel, int block_size, size_t shared_size, unsigned flags)
{
    CUfunction function;
    cudaError_t status = registry_launchable(kernel, &function);
    if (status != cudaSuccess)
        return status;
    return from_driver(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks, function, block_size, shared_size, flags));
}

cudaError_t api_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                              int block_size, size_t shared_size)
{
    return api_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, block_size,
                                                                      shared_size, 0);
}
