#include "host/worker/cuda/modules/module.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/job.h"
#include "host/worker/cuda/modules/function.h"
#include "host/worker/cuda/modules/image.h"
#include "host/worker/cuda/modules/module_cache.h"

struct global {
    struct range range;
    struct list link;
};

/* An image, from its first piece until it is loaded. */
struct arrival {
    struct buffer image;
    struct charge charge;
    bool is_over_quota; /* for the load to report, as the pieces have no replies */
    bool is_wanted;     /* by the cache, if it has this digest */
    uint8_t digest[DIGEST_SIZE];
};

struct load {
    struct job job;
    uint32_t id;
    struct arrival arrival;
    uint64_t weight;
    uint32_t tuning[TUNING_OPTION_COUNT];
    CUmodule driver;
};

static struct arrival arriving;
static struct range_map globals;

static void discard(struct arrival *arrival)
{
    buffer_free(&arrival->image);
    charge_force(&arrival->charge, 0);
}

static bool charge_arriving(uint64_t size)
{
    arriving.is_over_quota = charge_set(NULL, &arriving.charge, size) != CUDA_SUCCESS;
    if (arriving.is_over_quota)
        discard(&arriving);
    return !arriving.is_over_quota;
}

CUresult handle_module_append(struct call *call, const struct module_append_request *request)
{
    (void)call;
    struct buffer *image = &arriving.image;
    if (request->offset == 0)
        discard(&arriving);
    else if (arriving.is_over_quota)
        return CUDA_SUCCESS;
    if (request->offset != image->size || request->data.size > LARGEST_IMAGE - image->size)
        return CUDA_ERROR_INVALID_VALUE;
    if (!charge_arriving(image->size + request->data.size))
        return CUDA_SUCCESS;
    return buffer_append(image, request->data.data, request->data.size) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult handle_module_recall(struct call *call, const struct module_recall_request *request,
                              struct module_recall_reply *reply)
{
    (void)call;
    discard(&arriving);
    reply->outcome = module_cache_read(request->digest, &arriving.image);
    charge_arriving(arriving.image.size);
    arriving.is_wanted = reply->outcome == RECALL_MISS;
    memcpy(arriving.digest, request->digest, DIGEST_SIZE);
    return CUDA_SUCCESS;
}

static const char *remedy(CUresult status)
{
    return status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION
               ? " Upgrade the host's driver to the CUDA version that built the program."
               : "";
}

static CUresult run_load(struct job *job)
{
    struct load *load = (struct load *)job;
    const struct buffer *image = &load->arrival.image;
    struct error cause;
    CUresult status = image_inspect(image, &cause);
    if (status != CUDA_SUCCESS)
        return call_fail(&job->call, status, "cannot load a module: %s.", cause.text);
    char log[400] = "";
    CUjit_option options[2 + TUNING_OPTION_COUNT] = {CU_JIT_ERROR_LOG_BUFFER,
                                                     CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[COUNT_OF(options)] = {log, (void *)(sizeof log - 1)};
    unsigned count = 2;
    for (size_t i = 0; i < TUNING_OPTION_COUNT; i++) {
        options[count] = TUNING_OPTIONS[i];
        values[count] = (void *)(uintptr_t)load->tuning[i];
        count += load->tuning[i] != 0;
    }
    status = backend.cuModuleLoadDataEx(&load->driver, image->data, count, options, values);
    if (status == CUDA_SUCCESS && load->arrival.is_wanted)
        module_cache_write(load->arrival.digest, image->data, image->size - 1);
    if (status == CUDA_SUCCESS)
        return status;
    return call_fail(&job->call, status, "the host cannot load a module (%s)%s%s.%s",
                     backend_error_name(status), *log ? ": " : "", log, remedy(status));
}

static void destroy_module(struct object *object)
{
    struct module *module = (struct module *)object;
    functions_destroy(module);
    for (struct list *link; (link = list_pop(&module->globals));) {
        struct global *global = CONTAINER_OF(link, struct global, link);
        range_map_remove(&globals, &global->range);
        free(global);
    }
    backend.cuModuleUnload(module->driver);
    overhead_withdraw(object->context->device, module->image.size);
    charge_force(&module->image, 0);
    free(module);
}

static CUresult adopt(struct load *load, uint64_t image_size)
{
    struct call *call = &load->job.call;
    /* Other commands have run meanwhile, and may have taken the id. */
    struct module *module = handle_prepare(load->id) ? calloc(1, sizeof *module) : NULL;
    CUresult status =
        module ? overhead_admit(call, call->context->device, image_size) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(module);
        backend.cuModuleUnload(load->driver);
        overhead_withdraw(call->context->device, 0);
        return status;
    }
    module->driver = load->driver;
    charge_force(&module->image, image_size);
    list_init(&module->functions);
    list_init(&module->globals);
    handle_bind(&module->object,
                (struct object){HANDLE_MODULE, load->id, call->context, destroy_module});
    return CUDA_SUCCESS;
}

static CUresult finish_load(struct job *job, CUresult status)
{
    struct load *load = (struct load *)job;
    if (status == CUDA_SUCCESS)
        status = adopt(load, load->arrival.image.size);
    discard(&load->arrival);
    image_retire(load->weight);
    return status;
}

static CUresult start_load(struct call *call, const struct module_load_request *request,
                           struct arrival *arrival)
{
    /* Compiling PTX can take many seconds, and the guest's other threads go on. */
    static const struct job_kind kind = {.run = run_load, .finish = finish_load};
    struct error cause;
    uint64_t weight;
    CUresult status = image_admit(&arrival->image, &weight, &cause);
    if (status != CUDA_SUCCESS)
        return call_fail(call, status, "cannot load a module: %s.", cause.text);
    status = charge_set(call, &arrival->charge, weight);
    struct load *load = status == CUDA_SUCCESS && buffer_append(&arrival->image, "", 1)
                            ? malloc(sizeof *load)
                            : NULL;
    if (!load) {
        image_retire(weight);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    load->id = request->module;
    _Static_assert(sizeof load->tuning == sizeof request->tuning, "one for one");
    memcpy(load->tuning, request->tuning, sizeof load->tuning);
    load->arrival = *arrival;
    load->weight = weight;
    *arrival = (struct arrival){0};
    return job_start(&load->job, &kind, call);
}

CUresult handle_module_load(struct call *call, const struct module_load_request *request)
{
    CUresult status = arriving.is_over_quota ? quota_refuse(call, CHARGE_HOST)
                                             : start_load(call, request, &arriving);
    discard(&arriving);
    arriving = (struct arrival){0};
    return status;
}

CUresult handle_module_unload(struct call *call, const struct module_unload_request *request)
{
    (void)call;
    handle_destroy(request->module);
    return CUDA_SUCCESS;
}

const char *symbol_name(struct bytes name)
{
    static char text[LONGEST_SYMBOL + 1];
    if (name.size > LONGEST_SYMBOL)
        return NULL;
    memcpy(text, name.data, name.size);
    text[name.size] = '\0';
    return text;
}

CUresult handle_module_global(struct call *call, const struct module_global_request *request,
                              struct module_global_reply *reply)
{
    (void)call;
    struct module *module = handle_get(request->module);
    const char *name = symbol_name(request->name);
    CUdeviceptr address = 0;
    CUresult status =
        name ? backend.cuModuleGetGlobal_v2(&address, &reply->size, module->driver, name)
             : CUDA_ERROR_NOT_FOUND;
    reply->address = address;
    if (status != CUDA_SUCCESS || !reply->size || range_map_overlap(&globals, address, reply->size))
        return status;
    struct global *global = malloc(sizeof *global);
    if (!global)
        return CUDA_ERROR_OUT_OF_MEMORY;
    global->range = (struct range){.start = address, .size = reply->size};
    range_map_insert(&globals, &global->range);
    list_append(&module->globals, &global->link);
    return CUDA_SUCCESS;
}

bool module_globals_contain(uint64_t address, uint64_t size)
{
    const struct range *range = range_map_next(&globals, address);
    return range && range_within(address, size, range->start, range->size);
}
