#include "guest/cuda/modules/function.h"

#include <stdlib.h>

#include "base/hash.h"
#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/cuda/entry.h"

#define CARVEOUT CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT

static void release_function(struct object *object)
{
    struct function *function = (struct function *)object;
    if (function->key.size)
        range_map_remove(&function->table->by_name, &function->key);
    free(function->name);
    free(function->parameters);
    free(function->occupancies);
}

void functions_destroy(struct function_table *table)
{
    for (struct range *key; (key = range_map_next(&table->by_name, 0));)
        object_destroy(&CONTAINER_OF(key, struct function, key)->object);
}

/* Sets the key that the name has, or would take. Names that collide take the next ones. */
static struct function *find_by_name(const struct function_table *table, const char *name,
                                     uint64_t *key)
{
    *key = hash_text(name) >> 1;
    for (struct range *held; (held = range_map_at(&table->by_name, *key)); ++*key) {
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
    size_t room = MOST_PARAMETERS * sizeof(struct parameter);
    void *layout = function->name ? malloc(room) : NULL;
    if (!layout)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct module_function_reply reply = {.parameters = {layout, room}};
    CUresult status = remote_module_function(
        &(struct module_function_request){
            function->table->module->id, function->object.id, {name, strlen(name)}},
        &reply);
    if (status == CUDA_SUCCESS)
        status = take_layout(function, reply.parameters);
    free(layout);
    _Static_assert(COUNT_OF(reply.attributes) == CU_FUNC_ATTRIBUTE_MAX, "one for one");
    memcpy(function->attributes, reply.attributes, sizeof reply.attributes);
    memcpy(function->inherited, reply.attributes, sizeof reply.attributes);
    function->carveout_on_host = reply.attributes[CARVEOUT];
    return status;
}

static CUresult create(struct function_table *table, const char *name, struct function **created)
{
    struct function *function =
        object_create(HANDLE_FUNCTION, sizeof *function, table->module->context);
    if (!function)
        return CUDA_ERROR_OUT_OF_MEMORY;
    function->object.release = release_function;
    function->table = table;
    CUresult status = describe(function, name);
    if (!object_keep_if(&function->object, status))
        return status;
    find_by_name(table, name, &function->key.start);
    function->key.size = 1;
    range_map_insert(&table->by_name, &function->key);
    *created = function;
    return CUDA_SUCCESS;
}

CUresult function_need(struct function_table *table, const char *name, CUfunction *handle)
{
    uint64_t key;
    struct function *function = find_by_name(table, name, &key);
    CUresult status = CUDA_SUCCESS;
    if (!function) {
        struct claim claim;
        object_hold(table->module);
        claim_part(&claim, table, hash_text(name), 1);
        if (!(function = find_by_name(table, name, &key)))
            status = create(table, name, &function);
        claim_end(&claim);
        object_let_go(table->module);
    }
    *handle = function ? function->object.handle : NULL;
    return status;
}

void function_claim(struct function *function, struct claim *claim)
{
    object_hold(function->table->module);
    claim_whole(claim, function);
}

void function_end_claim(struct function *function, struct claim *claim)
{
    claim_end(claim);
    object_let_go(function->table->module);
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

static CUresult set_on_host(struct function *function, unsigned attribute, int value)
{
    CUresult status = remote_function_set_attribute(
        &(struct function_set_attribute_request){function->object.id, (int)attribute, value});
    if (status == CUDA_SUCCESS && attribute == CARVEOUT)
        function->carveout_on_host = value;
    function->occupancies_asked = 0;
    return status;
}

static int wanted_carveout(const struct function *function)
{
    static const int carveouts[] = {
        [CU_FUNC_CACHE_PREFER_NONE] = CU_SHAREDMEM_CARVEOUT_DEFAULT,
        [CU_FUNC_CACHE_PREFER_SHARED] = CU_SHAREDMEM_CARVEOUT_MAX_SHARED,
        [CU_FUNC_CACHE_PREFER_L1] = CU_SHAREDMEM_CARVEOUT_MAX_L1,
        [CU_FUNC_CACHE_PREFER_EQUAL] = CU_SHAREDMEM_CARVEOUT_MAX_SHARED / 2,
    };
    CUfunc_cache own = function->attributes[FUNCTION_CACHE_CONFIG];
    int wanted = function->attributes[CARVEOUT];
    return wanted == CU_SHAREDMEM_CARVEOUT_DEFAULT
               ? carveouts[own ? own : function->object.context->cache_config]
               : wanted;
}

CUresult function_send_cache_preference(struct function *function)
{
    if (wanted_carveout(function) == function->carveout_on_host)
        return CUDA_SUCCESS;
    struct claim claim;
    function_claim(function, &claim);
    CUresult status = set_on_host(function, CARVEOUT, wanted_carveout(function));
    function_end_claim(function, &claim);
    return status;
}

static bool can_be_set(unsigned setting, int value)
{
    if (setting == FUNCTION_CACHE_CONFIG)
        return (unsigned)value <= CU_FUNC_CACHE_PREFER_EQUAL;
    return setting >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
           setting < CU_FUNC_ATTRIBUTE_MAX && setting != CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET;
}

static CUresult set(struct function *function, unsigned setting, int value)
{
    if (!can_be_set(setting, value))
        return CUDA_ERROR_INVALID_VALUE;
    if (setting == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        value = value != 0;
    bool is_news =
        function->attributes[setting] != value || !shortcut_is_on(SHORTCUT_LOCAL_ANSWERS);
    CUresult status = is_news && setting != FUNCTION_CACHE_CONFIG
                          ? set_on_host(function, setting, value)
                          : CUDA_SUCCESS;
    if (status == CUDA_SUCCESS)
        function->attributes[setting] = value;
    return status;
}

CUresult function_inherit(CUfunction handle, unsigned setting, int value)
{
    struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    struct claim claim;
    function_claim(function, &claim);
    int32_t before = setting < FUNCTION_SETTING_COUNT ? function->attributes[setting] : 0;
    /* Only the host's driver can tell whether the value is valid. */
    CUresult status = set(function, setting, value);
    if (status == CUDA_SUCCESS)
        function->inherited[setting] = function->attributes[setting];
    if (status == CUDA_SUCCESS && function->overridden & 1U << setting)
        status = set(function, setting, before);
    function_end_claim(function, &claim);
    return status;
}

static CUresult override(CUfunction handle, unsigned setting, int value)
{
    struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    struct claim claim;
    function_claim(function, &claim);
    CUresult status = set(function, setting, value);
    if (status == CUDA_SUCCESS)
        function->overridden |= 1U << setting;
    function_end_claim(function, &claim);
    return status;
}

CUresult api_cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value)
{
    return override(handle, setting_of_attribute(attribute), value);
}

CUresult api_cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config)
{
    return override(handle, FUNCTION_CACHE_CONFIG, (int)config);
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
        return handle && name ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult api_cuFuncGetModule(CUmodule *module, CUfunction handle)
{
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (!function || !module)
        return handle && module ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    *module = function->table->module->handle;
    return CUDA_SUCCESS;
}
