#include "guest/cuda/modules/module.h"

#include "base/clock.h"
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/modules/image.h"
#include "guest/cuda/pools/pool.h"

static void release_module(struct object *object)
{
    functions_destroy(&((struct module *)object)->functions);
    memory_forget_variables(&((struct module *)object)->variables);
}

static CUresult send_and_load(struct module *module, struct image *image,
                              const struct tuning *tuning, bool *has_offered, struct error *cause)
{
    struct module_load_request request = {.context = module->object.context->object.id,
                                          .module = module->object.id};
    memcpy(request.tuning, tuning->values, sizeof request.tuning);
    struct ticket ticket;
    CUresult status = image_send(image);
    request.slot = image->slot;
    if (status == CUDA_SUCCESS && has_offered)
        *has_offered = pools_offer_memory();
    if (status == CUDA_SUCCESS)
        start_module_load(&ticket, &request);
    image_leave_slot(image);
    if (status != CUDA_SUCCESS)
        return status;
    status = call_finish_unlocked(&ticket);
    *cause = ticket.cause;
    return status;
}

CUresult module_load(struct context *context, const void *bytes, uint64_t limit,
                     const struct tuning *tuning, CUmodule *handle, struct error *cause)
{
    if (!context->opening)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    struct module *module = object_create(HANDLE_MODULE, sizeof *module, context);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    list_init(&module->variables);
    module->functions.module = &module->object;
    module->object.release = release_module;
    object_hold(&module->object);
    struct image image;
    CUresult status = image_choose(bytes, limit, context->device, &image);
    bool has_offered = false;
    if (status == CUDA_SUCCESS)
        status = send_and_load(module, &image, tuning, &has_offered, cause);
    if (pools_give_way(status, has_offered) && context->opening)
        status = send_and_load(module, &image, tuning, NULL, cause);
    object_let_go(&module->object);
    /* The worker may have bound its id, which is free only once the context has closed. */
    if (!context->opening) {
        *handle = NULL;
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    }
    *handle = object_keep_if(&module->object, status);
    return status;
}

static CUresult load(CUmodule *handle, const void *image, uint64_t limit,
                     struct compiler_options options)
{
    struct context *context;
    struct tuning tuning;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status =
            handle && image ? compiler_options_read(options, &tuning) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    struct error cause = {""};
    uint64_t start = clock_now();
    status = module_load(context, image, limit, &tuning, handle, &cause);
    compiler_options_answer(options, (float)(clock_now() - start) / 1e6F, cause.text);
    return status;
}

CUresult api_cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                                CUjit_option *options, void **values)
{
    return load(handle, image, IMAGE_UNBOUNDED, (struct compiler_options){count, options, values});
}

CUresult api_cuModuleLoadData(CUmodule *handle, const void *image)
{
    return api_cuModuleLoadDataEx(handle, image, 0, NULL, NULL);
}

CUresult api_cuModuleLoadFatBinary(CUmodule *handle, const void *image)
{
    return api_cuModuleLoadData(handle, image);
}

CUresult api_cuModuleLoad(CUmodule *handle, const char *path)
{
    if (!handle || !path)
        return CUDA_ERROR_INVALID_VALUE;
    struct buffer file = {0};
    CUresult status = image_read(path, &file);
    if (status == CUDA_SUCCESS)
        status = load(handle, file.data, file.size - 1, (struct compiler_options){0});
    buffer_free(&file);
    return status;
}

CUresult query_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    if (!mode)
        return CUDA_ERROR_INVALID_VALUE;
    *mode = shortcut_is_on(SHORTCUT_LAZY_LOAD) ? CU_MODULE_LAZY_LOADING : CU_MODULE_EAGER_LOADING;
    return CUDA_SUCCESS;
}

CUresult module_discard(CUmodule handle)
{
    struct object *module = object_find(handle, HANDLE_MODULE);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    object_withdraw(module);
    CUresult status = remote_module_unload(&(struct module_unload_request){module->id});
    object_destroy(module);
    return status;
}

/* The driver waits too, but the worker's dispatcher would then serve no other thread. */
CUresult api_cuModuleUnload(CUmodule handle)
{
    const struct module *module = object_find(handle, HANDLE_MODULE);
    if (module && module->is_in_library)
        return CUDA_ERROR_NOT_PERMITTED;
    CUresult status = module ? capture_check_unsafe_call() : CUDA_ERROR_INVALID_HANDLE;
    if (status == CUDA_SUCCESS)
        status = context_drain(module->object.context);
    return status == CUDA_SUCCESS ? module_discard(handle) : status;
}

CUresult api_cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name)
{
    struct module *module = object_find(module_handle, HANDLE_MODULE);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!handle || !name || !*name || strlen(name) > LONGEST_SYMBOL)
        return CUDA_ERROR_INVALID_VALUE;
    return function_need(&module->functions, name, handle);
}

static CUresult add_variable(struct module *module, uint64_t address, uint64_t size)
{
    CUresult status =
        memory_add_span((struct memory_span){.range = {.start = address, .size = size},
                                             .kind = SPAN_VARIABLE,
                                             .context = module->object.context});
    if (status == CUDA_SUCCESS)
        list_append(&module->variables, &memory_span_around(address)->link);
    return status;
}

CUresult api_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle,
                                  const char *name)
{
    struct module *module = object_find(handle, HANDLE_MODULE);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!name || !*name || strlen(name) > LONGEST_SYMBOL)
        return CUDA_ERROR_INVALID_VALUE;
    struct module_global_reply reply;
    struct ticket ticket;
    start_module_global(
        &ticket, &(struct module_global_request){module->object.id, {name, strlen(name)}}, &reply);
    CUresult status = call_finish_holding(&ticket, &module->object);
    if (status == CUDA_SUCCESS && reply.size && !memory_span_at(reply.address, SPAN_VARIABLE))
        status = add_variable(module, reply.address, reply.size);
    if (status == CUDA_SUCCESS && address)
        *address = reply.address;
    if (status == CUDA_SUCCESS && size)
        *size = reply.size;
    return status;
}
