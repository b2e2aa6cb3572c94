/* Loaded modules. A module owns its functions and the record of its variables. */
#pragma once

#include "host/worker/accounting/quota.h"
#include "host/worker/core/context.h"
#include "host/worker/core/job.h"

/* Embedded in what goes with a module. */
struct module_member {
    struct list link;
    void (*destroy)(struct module_member *member);
};

struct module {
    struct object object;
    CUmodule driver;
    CUdevice device;
    struct charge image; /* the driver may keep a copy, to load kernels lazily */
    struct list members;
    bool finds_quickly; /* as its latest lookup did */
};

/* The start of a job that finds a symbol, for which the driver may have to load or compile code. */
struct lookup {
    struct job job;
    struct hold *hold;
    struct module *module;
    char *name;
    uint64_t began;
};

/* Takes over the lookup, which is from malloc or NULL. The kind's finish calls lookup_end. */
CUresult lookup_start(struct lookup *lookup, const struct job_kind *kind, struct call *call,
                      uint32_t module, struct bytes name);

/* If the module was unloaded meanwhile, it now goes, with any member that it has been given. */
void lookup_end(struct lookup *lookup);
