/* Modules' variables. The driver places them outside the window, so those asked for are noted. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/cuda/memory/guest_memory.h"
#include "host/worker/cuda/modules/module.h"
#include "host/worker/cuda/streams/backlog.h"

struct variable {
    struct module_member member;
    struct range range;
};

struct variable_lookup {
    struct lookup lookup;
    CUdeviceptr address;
    size_t size;
};

static void destroy_variable(struct module_member *member)
{
    guest_memory_remove(&((struct variable *)member)->range);
    free(member);
}

static CUresult note_variable(struct module *module, uint64_t address, uint64_t size)
{
    struct variable *variable = malloc(sizeof *variable);
    if (!variable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *variable = (struct variable){{.destroy = destroy_variable}, {.start = address, .size = size}};
    if (size && guest_memory_add(&variable->range))
        list_append(&module->members, &variable->member.link);
    else
        free(variable);
    return CUDA_SUCCESS;
}

static CUresult run_lookup(struct job *job)
{
    struct variable_lookup *found = (struct variable_lookup *)job;
    return backend.cuModuleGetGlobal_v2(&found->address, &found->size, found->lookup.module->driver,
                                        found->lookup.name);
}

static CUresult finish_lookup(struct job *job, CUresult status)
{
    struct variable_lookup *found = (struct variable_lookup *)job;
    if (status == CUDA_SUCCESS) {
        status = note_variable(found->lookup.module, found->address, found->size);
        encode_module_global_reply(call_begin_reply(&job->call),
                                   &(struct module_global_reply){found->address, found->size});
    }
    lookup_end(&found->lookup);
    return status;
}

CUresult handle_module_global(struct call *call, const struct module_global_request *request,
                              struct module_global_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_lookup, .finish = finish_lookup};
    struct variable_lookup *found = malloc(sizeof *found);
    return lookup_start((struct lookup *)found, &kind, call, request->module, request->name);
}

ORDERINGS({MESSAGE_MODULE_GLOBAL, .standing = backlog_standing_beside_kernels})
