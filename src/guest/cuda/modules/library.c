#include "guest/cuda/modules/library.h"

#include <stdlib.h>

#include "base/hash.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/cuda/contexts/primary_context.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/modules/image.h"
#include "guest/cuda/modules/module.h"

struct library {
    struct object object;
    struct buffer image;
    struct tuning tuning;
    struct buffer modules; /* of handles, which go stale when their contexts close */
    struct list kernels;
    struct range_map kernels_by_name; /* by its hash. Names that collide take the next keys. */
};

struct kernel {
    struct object object;
    struct list link;
    struct range key;
    struct library *library;
    struct buffer settings; /* for its function in each context of their devices */
    char name[];
};

static CUmodule loaded_module(const struct library *library, const struct context *context)
{
    for (size_t i = 0; i < library->modules.size / sizeof(CUmodule); i++) {
        const struct object *module =
            object_find(((const CUmodule *)library->modules.data)[i], HANDLE_MODULE);
        if (module && module->context == context)
            return module->handle;
    }
    return NULL;
}

static CUresult pass_on(const struct kernel *kernel, const struct kernel_setting *setting,
                        CUmodule handle)
{
    const struct object *module = object_find(handle, HANDLE_MODULE);
    if (!module || module->context->ordinal != setting->device)
        return CUDA_SUCCESS;
    CUfunction function;
    CUresult status = api_cuModuleGetFunction(&function, handle, kernel->name);
    return status == CUDA_SUCCESS ? function_inherit(function, setting->which, setting->value)
                                  : status;
}

/* Under the claim on the library's settings. */
static CUresult adopt(struct library *library, CUmodule handle)
{
    for (struct list *link = library->kernels.next; link != &library->kernels; link = link->next) {
        const struct kernel *kernel = CONTAINER_OF(link, struct kernel, link);
        for (size_t i = 0; i < kernel->settings.size / sizeof(struct kernel_setting); i++) {
            CUresult status =
                pass_on(kernel, (struct kernel_setting *)kernel->settings.data + i, handle);
            if (status != CUDA_SUCCESS)
                return status;
        }
    }
    return buffer_append(&library->modules, &handle, sizeof handle) ? CUDA_SUCCESS
                                                                    : CUDA_ERROR_OUT_OF_MEMORY;
}

/* So that a module that is being loaded misses no setting. */
static void claim_settings(struct library *library, struct claim *claim)
{
    claim_whole(claim, &library->kernels);
}

static CUresult load_into(struct library *library, struct context *context, CUmodule *module)
{
    struct error cause;
    CUresult status = module_load(context, library->image.data, library->image.size - 1,
                                  &library->tuning, module, &cause);
    if (status != CUDA_SUCCESS)
        return status;
    ((struct module *)object_find(*module, HANDLE_MODULE))->is_in_library = true;
    struct claim claim;
    claim_settings(library, &claim);
    status = adopt(library, *module);
    claim_end(&claim);
    if (status != CUDA_SUCCESS) {
        module_discard(*module);
        *module = NULL;
    }
    return status;
}

static CUresult need_module(struct library *library, struct context *context, CUmodule *module)
{
    if ((*module = loaded_module(library, context)))
        return CUDA_SUCCESS;
    struct claim claim;
    object_hold(&library->object);
    claim_part(&claim, library, (uintptr_t)context, 1);
    *module = loaded_module(library, context);
    CUresult status = *module ? CUDA_SUCCESS : load_into(library, context, module);
    claim_end(&claim);
    object_let_go(&library->object);
    return status;
}

/* For calls that need no current context, or that name a device. */
static CUresult context_on(const CUdevice *device, struct context **context)
{
    if (context_current(context) == CUDA_SUCCESS && (!device || (*context)->ordinal == *device))
        return CUDA_SUCCESS;
    return primary_hold(device ? *device : 0, context);
}

static void release_library(struct object *object)
{
    struct library *library = (struct library *)object;
    for (struct list *link; (link = list_pop(&library->kernels));)
        object_destroy(&CONTAINER_OF(link, struct kernel, link)->object);
    for (size_t i = 0; i < library->modules.size / sizeof(CUmodule); i++)
        module_discard(((const CUmodule *)library->modules.data)[i]);
    buffer_free(&library->modules);
    buffer_free(&library->image);
}

/* Takes over the image, or passes on the failure to get it. */
static CUresult create(CUlibrary *handle, struct buffer *image, struct compiler_options options,
                       CUresult status)
{
    struct tuning tuning;
    if (status == CUDA_SUCCESS)
        status = compiler_options_read(options, &tuning);
    struct library *library =
        status == CUDA_SUCCESS ? object_create(HANDLE_LIBRARY, sizeof *library, NULL) : NULL;
    if (!library) {
        buffer_free(image);
        return status == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : status;
    }
    library->image = *image;
    library->tuning = tuning;
    library->object.release = release_library;
    list_init(&library->kernels);
    *handle = library->object.handle;
    /* Nothing is compiled until it is used. */
    compiler_options_answer(options, 0, "");
    return CUDA_SUCCESS;
}

/* They only let the driver save work. */
static bool are_known(const CUlibraryOption *options, void **values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (!options || !values || (unsigned)options[i] >= CU_LIBRARY_NUM_OPTIONS)
            return false;
    return true;
}

CUresult api_cuLibraryLoadData(CUlibrary *handle, const void *code, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count)
{
    struct buffer image = {0};
    return create(handle, &image, (struct compiler_options){jit_count, jit_options, jit_values},
                  handle && code && are_known(options, values, count) ? image_copy(code, &image)
                                                                      : CUDA_ERROR_INVALID_VALUE);
}

CUresult api_cuLibraryLoadFromFile(CUlibrary *handle, const char *path, CUjit_option *jit_options,
                                   void **jit_values, unsigned jit_count, CUlibraryOption *options,
                                   void **values, unsigned count)
{
    struct buffer image = {0};
    return create(handle, &image, (struct compiler_options){jit_count, jit_options, jit_values},
                  handle && path && are_known(options, values, count) ? image_read(path, &image)
                                                                      : CUDA_ERROR_INVALID_VALUE);
}

/* As for cuModuleUnload. Another thread may unload the library meanwhile. */
static void drain_users(CUlibrary handle)
{
    const struct library *library;
    for (size_t i = 0; (library = object_find(handle, HANDLE_LIBRARY)) &&
                       i < library->modules.size / sizeof(CUmodule);
         i++) {
        const struct object *module =
            object_find(((const CUmodule *)library->modules.data)[i], HANDLE_MODULE);
        if (module)
            context_drain(module->context);
    }
}

CUresult api_cuLibraryUnload(CUlibrary handle)
{
    drain_users(handle);
    struct object *library = object_find(handle, HANDLE_LIBRARY);
    if (!library)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    object_withdraw(library);
    object_destroy(library);
    return CUDA_SUCCESS;
}

CUresult api_cuLibraryGetModule(CUmodule *module, CUlibrary handle)
{
    struct context *context;
    CUresult status = module ? context_current(&context) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    struct library *library = object_find(handle, HANDLE_LIBRARY);
    return library ? need_module(library, context, module) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary handle,
                                const char *name)
{
    CUmodule module;
    CUresult status = name ? api_cuLibraryGetModule(&module, handle) : CUDA_ERROR_INVALID_VALUE;
    return status == CUDA_SUCCESS ? api_cuModuleGetGlobal_v2(address, size, module, name) : status;
}

static void release_kernel(struct object *object)
{
    buffer_free(&((struct kernel *)object)->settings);
}

static struct kernel *need_kernel(struct library *library, const char *name)
{
    uint64_t key = hash_text(name) >> 1;
    for (struct range *held; (held = range_map_at(&library->kernels_by_name, key)); key++)
        if (!strcmp(CONTAINER_OF(held, struct kernel, key)->name, name))
            return CONTAINER_OF(held, struct kernel, key);
    struct kernel *kernel = object_create(HANDLE_KERNEL, sizeof *kernel + strlen(name) + 1, NULL);
    if (kernel) {
        kernel->object.release = release_kernel;
        kernel->library = library;
        memcpy(kernel->name, name, strlen(name) + 1);
        list_append(&library->kernels, &kernel->link);
        kernel->key = (struct range){.start = key, .size = 1};
        range_map_insert(&library->kernels_by_name, &kernel->key);
    }
    return kernel;
}

/* Only a loaded module can tell whether the name exists. The library lasts until this returns. */
static CUresult find_function(struct library *library, const CUdevice *device, const char *name,
                              CUfunction *function)
{
    struct context *context;
    CUmodule module;
    object_hold(&library->object);
    CUresult status = context_on(device, &context);
    if (status == CUDA_SUCCESS)
        status = need_module(library, context, &module);
    if (status == CUDA_SUCCESS)
        status =
            name && !*name ? CUDA_ERROR_NOT_FOUND : api_cuModuleGetFunction(function, module, name);
    object_let_go(&library->object);
    return status;
}

CUresult api_cuLibraryGetKernel(CUkernel *kernel_handle, CUlibrary handle, const char *name)
{
    struct library *library = object_find(handle, HANDLE_LIBRARY);
    if (!kernel_handle || !library)
        return kernel_handle ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    CUfunction function;
    CUresult status = find_function(library, NULL, name, &function);
    if (status != CUDA_SUCCESS)
        return status;
    const struct kernel *kernel = need_kernel(library, name);
    *kernel_handle = kernel ? kernel->object.handle : NULL;
    return kernel ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult function_on(CUkernel handle, const CUdevice *device, CUfunction *function)
{
    const struct kernel *kernel = object_find(handle, HANDLE_KERNEL);
    return kernel ? find_function(kernel->library, device, kernel->name, function)
                  : CUDA_ERROR_INVALID_HANDLE;
}

CUresult api_cuKernelGetFunction(CUfunction *function, CUkernel handle)
{
    struct context *context;
    CUresult status = function ? context_current(&context) : CUDA_ERROR_INVALID_VALUE;
    return status == CUDA_SUCCESS ? function_on(handle, NULL, function) : status;
}

CUresult kernel_as_function(CUfunction *handle)
{
    return object_find(*handle, HANDLE_KERNEL) ? api_cuKernelGetFunction(handle, (CUkernel)*handle)
                                               : CUDA_SUCCESS;
}

CUresult api_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel handle,
                                  CUdevice device)
{
    CUfunction function;
    CUresult status = function_on(handle, &device, &function);
    if (status == CUDA_SUCCESS)
        status = api_cuFuncGetAttribute(value, attribute, function);
    if (status == CUDA_SUCCESS)
        *value = ((struct function *)object_find(function, HANDLE_FUNCTION))->inherited[attribute];
    return status;
}

static CUresult set(CUkernel handle, struct kernel_setting setting)
{
    CUfunction function;
    CUresult status = function_on(handle, &setting.device, &function);
    if (status != CUDA_SUCCESS)
        return status;
    struct kernel *kernel = object_find(handle, HANDLE_KERNEL);
    struct library *library = kernel->library;
    struct claim claim;
    object_hold(&library->object);
    claim_settings(library, &claim);
    for (size_t i = 0; i < library->modules.size / sizeof(CUmodule) && status == CUDA_SUCCESS; i++)
        status = pass_on(kernel, &setting, ((const CUmodule *)library->modules.data)[i]);
    if (status == CUDA_SUCCESS)
        status = kernel_settings_keep(&kernel->settings, setting);
    claim_end(&claim);
    object_let_go(&library->object);
    return status;
}

CUresult api_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel handle,
                                  CUdevice device)
{
    return set(handle, (struct kernel_setting){device, setting_of_attribute(attribute), value});
}

CUresult api_cuKernelSetCacheConfig(CUkernel handle, CUfunc_cache config, CUdevice device)
{
    return set(handle, (struct kernel_setting){device, FUNCTION_CACHE_CONFIG, (int)config});
}

CUresult api_cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size)
{
    CUfunction function;
    CUresult status = handle ? function_on(handle, NULL, &function) : CUDA_ERROR_INVALID_VALUE;
    return status == CUDA_SUCCESS ? api_cuFuncGetParamInfo(function, index, offset, size) : status;
}

CUresult api_cuKernelGetName(const char **name, CUkernel handle)
{
    const struct kernel *kernel = object_find(handle, HANDLE_KERNEL);
    if (!kernel || !name)
        return CUDA_ERROR_INVALID_VALUE;
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult api_cuKernelGetLibrary(CUlibrary *library, CUkernel handle)
{
    const struct kernel *kernel = object_find(handle, HANDLE_KERNEL);
    if (!kernel || !library)
        return library ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    *library = kernel->library->object.handle;
    return CUDA_SUCCESS;
}
