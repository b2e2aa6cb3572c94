#include "guest/cuda/function.h"

#include <stdlib.h>

#include "base/hash.h"
#include "generated/remote.h"
#include "guest/cuda/entry.h"

static void release_function(struct object *object)
{
    struct function *function = (struct function *)object;
    range_map_remove(&function->module->functions, &function->key);
    free(function->name);
    free(function->parameters);
}

void functions_destroy(struct module *module)
{
    for (struct range *key; (key = range_map_next(&module->functions, 0));)
        object_destroy(&CONTAINER_OF(key, struct function, key)->object);
}

/* Sets the key that the name has, or would take. Names that collide take the next ones. */
static struct function *find_by_name(const struct module *module, const char *name, uint64_t *key)
{
    *key = hash_text(name) >> 1;
    for (struct range *held; (held = range_map_at(&module->functions, *key)); ++*key) {
        struct function *function = CONTAINER_OF(held, struct function, key);
        if (!strcmp(function->name, name))
            return function;
    }
    return NULL;
}

static CUresult take_layout(struct function *function, struct bytes layout)
{
    function->parameters = malloc(layout.size + 1);
    if (!function->parameters)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(function->parameters, layout.data, layout.size);
    function->parameter_count = layout.size / sizeof(struct parameter);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (!range_within(parameter->offset, parameter->size, 0, MOST_PARAMETER_BYTES))
            return CUDA_ERROR_INVALID_IMAGE;
        function->parameter_bytes =
            max_u64(function->parameter_bytes, parameter->offset + parameter->size);
    }
    return CUDA_SUCCESS;
}

static CUresult describe(struct function *function, const char *name)
{
    function->name = strdup(name);
    if (!function->name)
        return CUDA_ERROR_OUT_OF_MEMORY;
    static struct parameter layout[MOST_PARAMETERS];
    struct module_function_reply reply = {.parameters = {layout, sizeof layout}};
    CUresult status = remote_module_function(
        &(struct module_function_request){
            function->module->object.id, function->object.id, {name, strlen(name)}},
        &reply);
    if (status != CUDA_SUCCESS)
        return status;
    _Static_assert(sizeof function->attributes == sizeof reply.attributes, "one for one");
    memcpy(function->attributes, reply.attributes, sizeof function->attributes);
    return take_layout(function, reply.parameters);
}

CUresult api_cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name)
{
    struct module *module = object_find(module_handle, HANDLE_MODULE);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!handle || !name || !*name || strlen(name) > LONGEST_SYMBOL)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t key;
    struct function *function = find_by_name(module, name, &key);
    if (function) {
        *handle = function->object.handle;
        return CUDA_SUCCESS;
    }
    function = object_create(HANDLE_FUNCTION, sizeof *function, module->object.context);
    if (!function)
        return CUDA_ERROR_OUT_OF_MEMORY;
    function->object.release = release_function;
    function->module = module;
    function->key = (struct range){.start = key, .size = 1};
    range_map_insert(&module->functions, &function->key);
    CUresult status = describe(function, name);
    *handle = object_keep_if(&function->object, status);
    return status;
}

CUresult api_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle)
{
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function)
        return handle ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    if (!value || (unsigned)attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = function->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult api_cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    /* The ones before it can only be read. */
    if (attribute < CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
        attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    if (function->attributes[attribute] == value && shortcut_is_on(SHORTCUT_LOCAL_ANSWERS))
        return CUDA_SUCCESS;
    CUresult status = remote_function_set_attribute(
        &(struct function_set_attribute_request){function->object.id, attribute, value});
    if (status == CUDA_SUCCESS) {
        function->attributes[attribute] = value;
        function->occupancies_asked = 0;
    }
    return status;
}

CUresult api_cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size)
{
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function)
        return handle ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    if (!offset || index >= function->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = function->parameters[index].offset;
    if (size)
        *size = function->parameters[index].size;
    return CUDA_SUCCESS;
}

CUresult api_cuFuncGetName(const char **name, CUfunction handle)
{
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function || !name)
        return CUDA_ERROR_INVALID_VALUE;
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult api_cuFuncGetModule(CUmodule *module, CUfunction handle)
{
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function || !module)
        return CUDA_ERROR_INVALID_VALUE;
    *module = function->module->object.handle;
    return CUDA_SUCCESS;
}

/* A preference, which the driver is free to ignore. */
CUresult api_cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config)
{
    if (!object_find(handle, HANDLE_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    return (unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
