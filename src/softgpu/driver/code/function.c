/* A kernel's handle, parameter layout, attributes and occupancy. */
#include <stdlib.h>

#include "softgpu/driver/code/module.h"
#include "softgpu/driver/core/log.h"

enum {
    /* PTX has no register allocation. This count never limits a launch or its occupancy. */
    THREAD_REGISTERS = 32
};

static void dispose_function(void *object)
{
    struct function *function = object;
    range_map_remove(&function->module->functions, &function->key);
    free(function);
}

const struct handle_kind function_kind = {.dispose = dispose_function};

CUresult function_open(struct module *module, const struct ptx_kernel *kernel, CUfunction *handle)
{
    const struct range *known = range_map_at(&module->functions, (uintptr_t)kernel);
    if (known) {
        *handle = ((const struct function *)known)->handle;
        return CUDA_SUCCESS;
    }
    const struct ptx_kernel_info *info = ptx_kernel_info(kernel);
    if (info->static_shared_bytes > DEFAULT_BLOCK_SHARED_BYTES)
        return refuse(CUDA_ERROR_INVALID_PTX,
                      "kernel %s declares %u bytes of shared memory, and the limit is %d",
                      info->name, info->static_shared_bytes, DEFAULT_BLOCK_SHARED_BYTES);

    struct function *function = malloc(sizeof *function);
    if (!function)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *function = (struct function){
        .key = {.start = (uintptr_t)kernel, .size = 1},
        .module = module,
        .kernel = kernel,
        .info = info,
        .max_dynamic_shared_bytes = DEFAULT_BLOCK_SHARED_BYTES - (int)info->static_shared_bytes,
        .shared_carveout = CU_SHAREDMEM_CARVEOUT_DEFAULT,
    };
    range_map_insert(&module->functions, &function->key);
    *handle = handle_open(&function_kind, module->context, function);
    if (!*handle)
        return CUDA_ERROR_OUT_OF_MEMORY;
    function->handle = *handle;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const struct ptx_kernel_info *info, size_t index, size_t *offset,
                              size_t *size)
{
    if (!offset || index >= info->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = info->parameters[index].offset;
    if (size)
        *size = info->parameters[index].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size)
{
    struct function *function;
    driver_lock();
    CUresult result = context_object(&function_kind, handle, (void **)&function);
    return driver_unlock(result ? result : get_parameter(function->info, index, offset, size));
}

static CUresult get_attribute(const struct function *function, CUfunction_attribute attribute,
                              int *value)
{
    const struct ptx_kernel_info *info = function->info;
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = (int)info->max_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)info->static_shared_bytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = (int)info->constant_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)info->local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = THREAD_REGISTERS,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = (int)info->target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = device_model.arch,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->max_dynamic_shared_bytes,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = function->shared_carveout,
        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = function->allows_large_clusters,
        [CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] = function->cluster_policy,
    };
    if (!value || attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    struct function *function;
    driver_lock();
    CUresult result = context_object(&function_kind, handle, (void **)&function);
    return driver_unlock(result ? result : get_attribute(function, attribute, value));
}

static CUresult set_attribute(struct function *function, CUfunction_attribute attribute, int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        int limit = device_model.block_shared_bytes - (int)function->info->static_shared_bytes;
        if (value < 0 || value > limit)
            return refuse(CUDA_ERROR_INVALID_VALUE,
                          "kernel %s can have up to %d bytes of dynamic shared memory, not %d",
                          function->info->name, limit, value);
        function->max_dynamic_shared_bytes = value;
        return CUDA_SUCCESS;
    }
    /* These only permit or suggest, and no launch here has clusters. */
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
        function->allows_large_clusters = value != 0;
        return CUDA_SUCCESS;
    }
    if (attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE &&
        (unsigned)value <= CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING) {
        function->cluster_policy = value;
        return CUDA_SUCCESS;
    }
    if (attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ||
        value < CU_SHAREDMEM_CARVEOUT_DEFAULT || value > CU_SHAREDMEM_CARVEOUT_MAX_SHARED)
        return CUDA_ERROR_INVALID_VALUE;
    function->shared_carveout = value;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    struct function *function;
    driver_lock();
    CUresult result = context_object(&function_kind, handle, (void **)&function);
    return driver_unlock(result ? result : set_attribute(function, attribute, value));
}

/* The least of the sizes that a multiprocessor's shared memory can have which is large enough. */
static uint64_t carved_out(int percent, uint64_t block_bytes)
{
    static const uint64_t kibibytes[] = {8, 16, 32, 64, 100, 132, 164, 196};
    uint64_t share = percent == CU_SHAREDMEM_CARVEOUT_DEFAULT ? 100 : (uint64_t)percent;
    uint64_t wanted = max_u64(device_model.multiprocessor_shared_bytes * share / 100, block_bytes);
    for (size_t i = 0; i < COUNT_OF(kibibytes); i++)
        if (kibibytes[i] * KIB >= wanted)
            return kibibytes[i] * KIB;
    return device_model.multiprocessor_shared_bytes;
}

int function_resident_blocks(const struct function *function, uint64_t threads,
                             uint64_t dynamic_shared_bytes)
{
    /* NVIDIA's driver heeds a limit that was raised, and not one that was lowered. */
    uint64_t most = max_u64(function->max_dynamic_shared_bytes,
                            DEFAULT_BLOCK_SHARED_BYTES - function->info->static_shared_bytes);
    if (threads > function->info->max_threads || dynamic_shared_bytes > most)
        return 0;
    uint64_t shared_bytes =
        function->info->static_shared_bytes + dynamic_shared_bytes + RESERVED_BLOCK_SHARED_BYTES;
    uint64_t by_threads = device_model.multiprocessor_threads / align_up(threads, WARP_SIZE);
    uint64_t by_shared = carved_out(function->shared_carveout, shared_bytes) / shared_bytes;
    return (int)min_u64(device_model.multiprocessor_blocks, min_u64(by_threads, by_shared));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle,
                                                              int threads,
                                                              size_t dynamic_shared_bytes,
                                                              unsigned flags)
{
    if (!blocks || threads <= 0 || (flags & ~CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE))
        return CUDA_ERROR_INVALID_VALUE;
    struct function *function;
    driver_lock();
    CUresult result = context_object(&function_kind, handle, (void **)&function);
    if (!result)
        *blocks = function_resident_blocks(function, (uint64_t)threads, dynamic_shared_bytes);
    return driver_unlock(result);
}
