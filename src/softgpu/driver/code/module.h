/*
 * Loaded PTX and its kernels. A module owns its functions and variables, and lives until its handle
 * is closed and no queue or graph holds a launch from it.
 */
#pragma once

#include "base/range_map.h"
#include "softgpu/driver/memory/memory.h"

struct module {
    struct context *context;
    struct ptx_module *ptx;
    pthread_mutex_t lowering;
    struct region data;
    struct range_map functions;
    bool unloaded;
    unsigned references;
};

struct function {
    struct range key; /* the kernel's address */
    struct module *module;
    CUfunction handle;
    const struct ptx_kernel *kernel;
    const struct ptx_kernel_info *info;
    int max_dynamic_shared_bytes;
    int shared_carveout, cluster_policy;
    bool allows_large_clusters;
};

void module_release(struct module *module);

/* The kernel's one handle, which closes when its module is unloaded. */
CUresult function_open(struct module *module, const struct ptx_kernel *kernel, CUfunction *handle);

CUresult result_of_ptx(enum ptx_status status);

/* How many of its blocks one multiprocessor holds at once. */
int function_resident_blocks(const struct function *function, uint64_t threads,
                             uint64_t dynamic_shared_bytes);

extern const struct handle_kind function_kind;
