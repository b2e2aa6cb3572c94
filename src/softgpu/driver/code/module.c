#include "softgpu/driver/code/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/switches.h"
#include "softgpu/driver/code/image.h"
#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/log.h"

CUresult result_of_ptx(enum ptx_status status)
{
    static const CUresult results[] = {
        [PTX_OK] = CUDA_SUCCESS,
        [PTX_INVALID] = CUDA_ERROR_INVALID_PTX,
        [PTX_NOT_FOUND] = CUDA_ERROR_NOT_FOUND,
        [PTX_OUT_OF_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
        [PTX_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [PTX_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
        [PTX_ILLEGAL_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
        [PTX_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
        [PTX_ASSERT] = CUDA_ERROR_ASSERT,
        [PTX_CANCELLED] = CUDA_ERROR_LAUNCH_FAILED,
    };
    return status < COUNT_OF(results) ? results[status] : CUDA_ERROR_UNKNOWN;
}

void module_release(struct module *module)
{
    if (--module->references)
        return;
    if (module->data.size)
        memory_free(module->context->device, &module->data);
    ptx_module_free(module->ptx);
    pthread_mutex_destroy(&module->lowering);
    free(module);
}

static void unload(void *object)
{
    struct module *module = object;
    module->unloaded = true;
    while (module->functions.root)
        handle_close(((struct function *)module->functions.root)->handle);
    module_release(module);
}

static const struct handle_kind module_kind = {.dispose = unload};

static CUresult place_data(struct module *module)
{
    size_t size = ptx_module_data_size(module->ptx);
    CUresult result =
        size ? memory_allocate(module->context->device, size, &module->data) : CUDA_SUCCESS;
    if (!result)
        ptx_module_place_data(module->ptx, module->data.address, module->data.host);
    return result;
}

/* Takes over the parsed PTX, on failure too. */
static CUresult install(struct ptx_module *ptx, CUmodule *handle)
{
    struct context *context;
    CUresult result = context_current(&context);
    struct module *module = result ? NULL : malloc(sizeof *module);
    if (!module) {
        ptx_module_free(ptx);
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    }
    *module = (struct module){.context = context, .ptx = ptx, .references = 1};
    pthread_mutex_init(&module->lowering, NULL);
    result = place_data(module);
    if (result) {
        module_release(module);
        return result;
    }
    *handle = handle_open(&module_kind, context, module);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult parse(const void *image, struct ptx_module **ptx, struct error *error)
{
    char *text;
    CUresult result = image_read_ptx(image, device_model.arch, &text, error);
    if (!result && !strstr(text, ".version")) {
        free(text);
        fail(error, "the module is no fatbin or cubin, and lacks the .version line of PTX");
        return CUDA_ERROR_INVALID_IMAGE;
    }
    if (!result)
        result = result_of_ptx(ptx_module_parse(text, device_model.arch, ptx, error));
    if (!result)
        ptx_module_set_options(*ptx,
                               (shortcut_disabled_here(SHORTCUT_PATHS) ? PTX_NO_PATHS : 0) |
                                   (shortcut_disabled_here(SHORTCUT_AVX512) ? PTX_NO_AVX512 : 0));
    return result;
}

/* The size option holds the buffer's capacity on the way in, and the text's length afterwards. */
static void write_log(unsigned count, const CUjit_option *options, void **values,
                      CUjit_option buffer_option, CUjit_option size_option, const char *text)
{
    char *buffer = NULL;
    void **size = NULL;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == buffer_option)
            buffer = values[i];
        if (options[i] == size_option)
            size = &values[i];
    }
    unsigned capacity = size ? (unsigned)(uintptr_t)*size : 0;
    if (!buffer || !capacity)
        return;
    snprintf(buffer, capacity, "%s", text);
    *size = (void *)strlen(buffer);
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    struct context *context;
    driver_lock();
    CUresult result = driver_unlock(context_current(&context));
    if (result)
        return result;
    if (!handle || !image || (count && (!options || !values)))
        return CUDA_ERROR_INVALID_VALUE;

    console_flush(context->device);
    struct ptx_module *ptx;
    struct error error = {""};
    result = parse(image, &ptx, &error);
    write_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
              "");
    write_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
              result ? error.text : "");
    if (result) {
        log_failure(&error);
        return result;
    }
    driver_lock();
    return driver_unlock(install(ptx, handle));
}

CUresult cuModuleUnload(CUmodule handle)
{
    CUresult result = context_destroy_object(&module_kind, handle);
    driver_lock();
    return driver_unlock(context_flush_console(result));
}

/* Lowering a large kernel takes long enough to hold up other threads, so it gives up the lock. */
static CUresult lower(struct module *module, const char *name, const struct ptx_kernel **kernel)
{
    struct error error = {""};
    driver_unlock(CUDA_SUCCESS);
    pthread_mutex_lock(&module->lowering);
    CUresult result = result_of_ptx(ptx_module_kernel(module->ptx, name, kernel, &error));
    pthread_mutex_unlock(&module->lowering);
    if (result)
        log_failure(&error);
    driver_lock();
    return module->unloaded ? CUDA_ERROR_INVALID_HANDLE : result;
}

static CUresult get_function(CUfunction *handle, CUmodule module_handle, const char *name)
{
    struct module *module;
    CUresult result = context_object(&module_kind, module_handle, (void **)&module);
    if (result)
        return result;
    if (!handle || !name)
        return CUDA_ERROR_INVALID_VALUE;
    const struct ptx_kernel *kernel;
    module->references++;
    result = lower(module, name, &kernel);
    if (!result)
        result = function_open(module, kernel, handle);
    module_release(module);
    return result;
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module, const char *name)
{
    driver_lock();
    return driver_unlock(get_function(handle, module, name));
}

static CUresult get_global(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name)
{
    struct module *module;
    CUresult result = context_object(&module_kind, handle, (void **)&module);
    if (result)
        return result;
    if (!name || (!address && !size))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t found_address;
    size_t found_size;
    if (!ptx_module_variable(module->ptx, name, &found_address, &found_size))
        return refuse(CUDA_ERROR_NOT_FOUND, "the module has no variable named %s", name);
    if (address)
        *address = found_address;
    if (size)
        *size = found_size;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    driver_lock();
    return driver_unlock(get_global(address, size, module, name));
}
