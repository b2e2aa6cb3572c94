#include "host/worker/module.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "generated/handlers.h"
#include "host/worker/function.h"
#include "host/worker/image.h"
#include "host/worker/job.h"
#include "host/worker/module_cache.h"

struct global {
    struct range range;
    struct list link;
};

/* What the cache was asked for, and lacked. */
struct miss {
    bool happened;
    uint8_t digest[DIGEST_SIZE];
};

struct load {
    struct job job;
    uint32_t id;
    struct buffer image;
    uint64_t weight;
    struct miss miss;
    CUmodule driver;
};

static struct buffer arriving;
static struct miss latest_miss;
static struct range_map globals;

CUresult handle_module_append(struct call *call, const struct module_append_request *request)
{
    (void)call;
    if (request->offset == 0)
        arriving.size = 0;
    if (request->offset != arriving.size || request->data.size > LARGEST_IMAGE - arriving.size)
        return CUDA_ERROR_INVALID_VALUE;
    return buffer_append(&arriving, request->data.data, request->data.size)
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult handle_module_recall(struct call *call, const struct module_recall_request *request,
                              struct module_recall_reply *reply)
{
    (void)call;
    buffer_free(&arriving);
    reply->outcome = module_cache_read(request->digest, &arriving);
    latest_miss.happened = reply->outcome == RECALL_MISS;
    memcpy(latest_miss.digest, request->digest, DIGEST_SIZE);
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
    struct error cause;
    CUresult status = image_inspect(&load->image, &cause);
    if (status != CUDA_SUCCESS)
        return call_fail(&job->call, status, "cannot load a module: %s.", cause.text);
    char log[400] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    status = backend.cuModuleLoadDataEx(&load->driver, load->image.data, COUNT_OF(options), options,
                                        values);
    if (status == CUDA_SUCCESS && load->miss.happened)
        module_cache_write(load->miss.digest, load->image.data, load->image.size - 1);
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
    free(module);
}

static CUresult finish_load(struct job *job, CUresult status)
{
    struct load *load = (struct load *)job;
    buffer_free(&load->image);
    image_retire(load->weight);
    if (status != CUDA_SUCCESS)
        return status;
    /* Other commands have run meanwhile, and may have taken the id. */
    struct module *module = handle_prepare(load->id) ? malloc(sizeof *module) : NULL;
    if (!module) {
        backend.cuModuleUnload(load->driver);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    module->driver = load->driver;
    list_init(&module->functions);
    list_init(&module->globals);
    handle_bind(&module->object,
                (struct object){HANDLE_MODULE, load->id, job->call.context, destroy_module});
    return CUDA_SUCCESS;
}

CUresult handle_module_load(struct call *call, const struct module_load_request *request)
{
    /* Compiling PTX can take many seconds, and the guest's other threads go on. */
    static const struct job_kind kind = {.run = run_load, .finish = finish_load};
    struct buffer image = arriving;
    struct miss miss = latest_miss;
    arriving = (struct buffer){0};
    latest_miss.happened = false;
    struct error cause;
    uint64_t weight;
    CUresult status = image_admit(&image, &weight, &cause);
    if (status != CUDA_SUCCESS) {
        buffer_free(&image);
        return call_fail(call, status, "cannot load a module: %s.", cause.text);
    }
    struct load *load = buffer_append(&image, "", 1) ? malloc(sizeof *load) : NULL;
    if (!load) {
        image_retire(weight);
        buffer_free(&image);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    load->id = request->module;
    load->image = image;
    load->weight = weight;
    load->miss = miss;
    return job_start(&load->job, &kind, call);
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
