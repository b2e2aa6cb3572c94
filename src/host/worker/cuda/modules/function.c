/* Kernels, and their launches. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/cuda/modules/module.h"
#include "host/worker/cuda/streams/backlog.h"

#define SHARED_LIMIT CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

struct function {
    struct object object;
    struct module_member member;
    CUfunction driver; /* NULL once its module is gone */
    int shared_limit, highest_shared_limit;
    uint32_t parameter_count;
    uint32_t parameter_bytes;
    struct parameter parameters[];
};

struct function_lookup {
    struct lookup lookup;
    uint32_t id;
    struct function *function;
    struct module_function_reply reply;
};

static void destroy_function(struct object *object)
{
    list_remove(&((struct function *)object)->member.link);
    free(object);
}

static void end_with_module(struct module_member *member)
{
    struct function *function = CONTAINER_OF(member, struct function, member);
    function->driver = NULL;
    handle_destroy(function->object.id);
}

static CUresult describe(CUfunction driver, struct function **described)
{
    struct parameter layout[MOST_PARAMETERS];
    uint32_t count = 0, bytes = 0;
    size_t offset, size;
    CUresult status;
    while ((status = backend.cuFuncGetParamInfo(driver, count, &offset, &size)) == CUDA_SUCCESS) {
        if (count == MOST_PARAMETERS || !range_within(offset, size, 0, MOST_PARAMETER_BYTES))
            return CUDA_ERROR_NOT_SUPPORTED;
        layout[count++] = (struct parameter){offset, size};
        bytes = max_u64(bytes, offset + size);
    }
    /* The driver gives no count: it refuses the index after the last. */
    if (status != CUDA_ERROR_INVALID_VALUE)
        return status;

    struct function *function = malloc(sizeof *function + count * sizeof *layout);
    if (!function)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *function =
        (struct function){.driver = driver, .parameter_count = count, .parameter_bytes = bytes};
    memcpy(function->parameters, layout, count * sizeof *layout);
    *described = function;
    return CUDA_SUCCESS;
}

static CUresult run_lookup(struct job *job)
{
    struct function_lookup *found = (struct function_lookup *)job;
    const char *name = found->lookup.name;
    CUfunction driver;
    CUresult status = backend.cuModuleGetFunction(&driver, found->lookup.module->driver, name);
    if (status == CUDA_ERROR_NOT_FOUND || status_is_fatal(status))
        return status;
    if (status == CUDA_SUCCESS)
        status = describe(driver, &found->function);
    struct error complaint;
    bool complained = backend_take_complaint(&complaint);
    if (status != CUDA_SUCCESS)
        return call_fail(&job->call, status, "the host cannot load the kernel %.120s: %s", name,
                         complained ? complaint.text : backend_error_name(status));
    for (size_t i = 0; i < COUNT_OF(found->reply.attributes); i++)
        backend.cuFuncGetAttribute(&found->reply.attributes[i], i, driver);
    return CUDA_SUCCESS;
}

static CUresult adopt(struct function_lookup *found)
{
    struct call *call = &found->lookup.job.call;
    struct function *function = found->function;
    struct module_function_reply *reply = &found->reply;
    function->shared_limit = function->highest_shared_limit = reply->attributes[SHARED_LIMIT];
    reply->parameters =
        (struct bytes){function->parameters, function->parameter_count * sizeof(struct parameter)};
    encode_module_function_reply(call_begin_reply(call), reply);
    function->member.destroy = end_with_module;
    list_append(&found->lookup.module->members, &function->member.link);
    return handle_bind_late(&function->object, (struct object){HANDLE_FUNCTION, found->id,
                                                               call->context, destroy_function});
}

static CUresult finish_lookup(struct job *job, CUresult status)
{
    struct function_lookup *found = (struct function_lookup *)job;
    if (status == CUDA_SUCCESS)
        status = adopt(found);
    /* The function, into which the reply points, would not outlast this. */
    if (found->lookup.hold->is_unbound)
        status = CUDA_ERROR_INVALID_HANDLE;
    lookup_end(&found->lookup);
    return status;
}

CUresult handle_module_function(struct call *call, const struct module_function_request *request,
                                struct module_function_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_lookup, .finish = finish_lookup};
    struct function_lookup *found = calloc(1, sizeof *found);
    if (found)
        found->id = request->function;
    return lookup_start((struct lookup *)found, &kind, call, request->module, request->name);
}

static CUfunction function_driver(uint32_t id)
{
    return ((const struct function *)handle_get(id))->driver;
}

CUresult handle_function_set_attribute(struct call *call,
                                       const struct function_set_attribute_request *request)
{
    (void)call;
    struct function *function = handle_get(request->function);
    CUresult status =
        backend.cuFuncSetAttribute(function->driver, request->attribute, request->value);
    if (status == CUDA_SUCCESS && request->attribute == SHARED_LIMIT) {
        function->shared_limit = request->value;
        if (request->value > function->highest_shared_limit)
            function->highest_shared_limit = request->value;
    }
    return status;
}

CUresult handle_function_occupancy(struct call *call,
                                   const struct function_occupancy_request *request,
                                   struct function_occupancy_reply *reply)
{
    (void)call;
    return backend.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &reply->blocks, function_driver(request->function), request->block_size,
        request->shared_size, request->flags);
}

static CUresult launch(const struct function *function, const struct launch_request *request,
                       CUstream stream)
{
    /* In the message they are unaligned, which the driver need not allow. */
    static _Alignas(64) uint8_t values[MOST_PARAMETER_BYTES];
    static void *arguments[MOST_PARAMETERS];
    memcpy(values, request->parameters.data, request->parameters.size);
    for (uint32_t i = 0; i < function->parameter_count; i++)
        arguments[i] = values + function->parameters[i].offset;

    const uint32_t *grid = request->grid, *block = request->block;
    if (request->cooperative)
        return backend.cuLaunchCooperativeKernel(function->driver, grid[0], grid[1], grid[2],
                                                 block[0], block[1], block[2], request->shared_size,
                                                 stream, arguments);
    return backend.cuLaunchKernel(function->driver, grid[0], grid[1], grid[2], block[0], block[1],
                                  block[2], request->shared_size, stream, arguments, NULL);
}

CUresult handle_launch(struct call *call, const struct launch_request *request)
{
    const struct function *function = handle_get(request->function);
    if (function->object.context != call->context || !function->driver)
        return CUDA_ERROR_INVALID_HANDLE;
    if (request->parameters.size != function->parameter_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    CUstream stream;
    CUresult status = stream_pass_gate(request->stream, &stream);
    if (status == CUDA_SUCCESS)
        status = stream_charge_capture(handle_get(request->stream), function->parameter_bytes);
    if (status != CUDA_SUCCESS)
        return status;

    if (request->shared_size <= (uint32_t)function->shared_limit || !handle_held(request->function))
        return launch(function, request, stream);

    /* The limit may have been lowered while this launch was held. */
    backend.cuFuncSetAttribute(function->driver, SHARED_LIMIT, function->highest_shared_limit);
    status = launch(function, request, stream);
    backend.cuFuncSetAttribute(function->driver, SHARED_LIMIT, function->shared_limit);
    return status;
}

ORDERINGS({MESSAGE_LAUNCH, .continues_batch = true, .places = places_by_size},
          {MESSAGE_MODULE_FUNCTION, .standing = backlog_standing_beside_kernels})
