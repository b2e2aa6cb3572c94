#include "host/worker/cuda/modules/module.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/release.h"
#include "host/worker/cuda/modules/image.h"
#include "host/worker/cuda/modules/module_cache.h"
#include "host/worker/cuda/streams/backlog.h"

#define LONGEST_QUICK_LOOKUP (100 * MICROSECOND)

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
    struct module *module;
};

struct recall {
    struct job job;
    struct arrival arrival;
    unsigned slot;
    struct module_recall_reply reply;
};

static struct arrival slots[IMAGE_SLOTS];
static bool is_recalling;

static void discard(struct arrival *arrival)
{
    buffer_free(&arrival->image);
    charge_force(&arrival->charge, 0);
}

static bool charge_arriving(struct arrival *arriving, uint64_t size)
{
    arriving->is_over_quota = charge_set(NULL, &arriving->charge, size) != CUDA_SUCCESS;
    if (arriving->is_over_quota)
        discard(arriving);
    return !arriving->is_over_quota;
}

CUresult handle_module_append(struct call *call, const struct module_append_request *request)
{
    (void)call;
    if (request->slot >= IMAGE_SLOTS)
        return CUDA_ERROR_INVALID_VALUE;
    struct arrival *arriving = &slots[request->slot];
    struct buffer *image = &arriving->image;
    if (request->offset == 0)
        discard(arriving);
    else if (arriving->is_over_quota)
        return CUDA_SUCCESS;
    if (request->offset != image->size ||
        request->data.size > image_slot_size(request->slot) - image->size)
        return CUDA_ERROR_INVALID_VALUE;
    if (!charge_arriving(arriving, image->size + request->data.size))
        return CUDA_SUCCESS;
    return buffer_append(image, request->data.data, request->data.size) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult run_recall(struct job *job)
{
    struct recall *recall = (struct recall *)job;
    recall->reply.outcome = module_cache_read(recall->arrival.digest, &recall->arrival.image);
    if (recall->arrival.image.size > image_slot_size(recall->slot)) {
        buffer_free(&recall->arrival.image);
        recall->reply.outcome = RECALL_MISS;
    }
    return CUDA_SUCCESS;
}

static CUresult finish_recall(struct job *job, CUresult status)
{
    const struct recall *recall = (struct recall *)job;
    struct arrival *arriving = &slots[recall->slot];
    is_recalling = false;
    discard(arriving);
    *arriving = recall->arrival;
    charge_arriving(arriving, arriving->image.size);
    arriving->is_wanted = recall->reply.outcome == RECALL_MISS;
    encode_module_recall_reply(call_begin_reply(&job->call), &recall->reply);
    return status;
}

CUresult handle_module_recall(struct call *call, const struct module_recall_request *request,
                              struct module_recall_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_recall, .finish = finish_recall};
    if (request->slot >= IMAGE_SLOTS)
        return CUDA_ERROR_INVALID_VALUE;
    struct arrival *arriving = &slots[request->slot];
    /* An image is charged only once its size is known. */
    if (is_recalling)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct recall *recall = calloc(1, sizeof *recall);
    if (!recall)
        return CUDA_ERROR_OUT_OF_MEMORY;
    discard(arriving);
    memcpy(recall->arrival.digest, request->digest, DIGEST_SIZE);
    recall->slot = request->slot;
    is_recalling = true;
    return job_start(&recall->job, &kind, call);
}

static const char *remedy(CUresult status)
{
    return status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION
               ? " Upgrade the host's driver to the CUDA version that built the program."
               : "";
}

static CUresult load_image(struct job *job)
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
    status = backend.cuModuleLoadDataEx(&load->module->driver, image->data, count, options, values);
    if (status == CUDA_SUCCESS && load->arrival.is_wanted)
        module_cache_write(load->arrival.digest, image->data, image->size - 1);
    if (status == CUDA_SUCCESS)
        return status;
    return call_fail(&job->call, status, "the host cannot load a module (%s)%s%s.%s",
                     backend_error_name(status), *log ? ": " : "", log, remedy(status));
}

static CUresult run_load(struct job *job)
{
    const struct load *load = (struct load *)job;
    CUdevice device = job->call.context->device;
    CUresult status = load_image(job);
    if (status != CUDA_SUCCESS)
        return status;
    status = overhead_admit(&job->call, device, load->arrival.image.size);
    if (status != CUDA_SUCCESS) {
        backend.cuModuleUnload(load->module->driver);
        overhead_withdraw(device, 0);
    }
    return status;
}

static void unload(void *released)
{
    struct module *module = released;
    backend.cuModuleUnload(module->driver);
    overhead_withdraw(module->device, module->image.size);
    charge_force(&module->image, 0);
}

static void destroy_module(struct object *object)
{
    struct module *module = (struct module *)object;
    for (struct module_member *member;
         (member = (struct module_member *)list_pop(&module->members));)
        member->destroy(member);
    release_later(object->context, unload, free, module);
}

static CUresult finish_load(struct job *job, CUresult status)
{
    struct load *load = (struct load *)job;
    struct module *module = load->module;
    struct context *context = job->call.context;
    if (status == CUDA_SUCCESS) {
        module->device = context->device;
        charge_force(&module->image, load->arrival.image.size);
        list_init(&module->members);
        status = handle_bind_late(
            &module->object, (struct object){HANDLE_MODULE, load->id, context, destroy_module});
    } else {
        free(module);
    }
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
    if (!load || !(load->module = calloc(1, sizeof *load->module))) {
        free(load);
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
    if (request->slot >= IMAGE_SLOTS)
        return CUDA_ERROR_INVALID_VALUE;
    struct arrival *arriving = &slots[request->slot];
    CUresult status = arriving->is_over_quota ? quota_refuse(call, CHARGE_HOST)
                                              : start_load(call, request, arriving);
    discard(arriving);
    *arriving = (struct arrival){0};
    return status;
}

CUresult handle_module_unload(struct call *call, const struct module_unload_request *request)
{
    (void)call;
    handle_destroy(request->module);
    return CUDA_SUCCESS;
}

CUresult lookup_start(struct lookup *lookup, const struct job_kind *kind, struct call *call,
                      uint32_t module, struct bytes name)
{
    bool can_exist = name.size <= LONGEST_SYMBOL;
    char *text = lookup && can_exist ? strndup(name.data, name.size) : NULL;
    if (!text || !(lookup->hold = handle_hold(module))) {
        free(text);
        free(lookup);
        return can_exist ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_NOT_FOUND;
    }
    lookup->module = handle_get(module);
    lookup->name = text;
    lookup->began = clock_now();
    /* Waking a thread takes longer than most lookups, and a program may make thousands. */
    return job_do(&lookup->job, kind, call, lookup->module->finds_quickly);
}

void lookup_end(struct lookup *lookup)
{
    lookup->module->finds_quickly = clock_now() - lookup->began < LONGEST_QUICK_LOOKUP;
    free(lookup->name);
    hold_release(lookup->hold);
}

ORDERINGS({MESSAGE_MODULE_UNLOAD, .standing = backlog_standing_beside_kernels})
