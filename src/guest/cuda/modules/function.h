/*
 * Kernels, with all that a launch needs to be checked and packed without the worker. All of these
 * calls may give up the lock, and the function lasts until they return.
 */
#pragma once

#include "base/range_map.h"
#include "guest/core/claims.h"
#include "guest/core/context.h"

/* Those of a module that have been asked for. It owns them. */
struct function_table {
    struct object *module;
    struct range_map by_name; /* by its hash */
};

struct function {
    struct object object;
    struct function_table *table;
    struct range key;
    char *name;
    int32_t attributes[FUNCTION_SETTING_COUNT];
    int32_t inherited[FUNCTION_SETTING_COUNT]; /* from its kernel, or else as it was loaded */
    uint32_t overridden;                       /* a bit for each that was set in it alone */
    int32_t carveout_on_host;
    struct occupancy *occupancies; /* NULL until one is asked for, as for most kernels */
    unsigned occupancies_asked;
    uint32_t parameter_count, parameter_bytes;
    struct parameter *parameters;
};

/* Asks the worker the first time. */
CUresult function_need(struct function_table *table, const char *name, CUfunction *handle);
void functions_destroy(struct function_table *table);

/* For a call that asks the worker about it, or changes it. Holds its module too. */
void function_claim(struct function *function, struct claim *claim);
void function_end_claim(struct function *function, struct claim *claim);

/* Gives it its kernel's setting, which counts unless it has its own. */
CUresult function_inherit(CUfunction handle, unsigned setting, int value);

/* Its own preference or its context's reaches the host as a carveout, unless it has one. */
CUresult function_send_cache_preference(struct function *function);
