/* The described libraries that this worker can serve. Each is loaded when a guest first asks. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "host/worker/core/call.h"
#include "protocol/description.h"

/* Makes one call, with arguments that have been checked. */
typedef int32_t library_caller(const uint64_t *words);

struct library {
    /* Generated. */
    const struct described_library *description;
    bool is_expected; /* vgpud tries it at its start */
    void *functions;  /* an array, in the description's order */
    const char *(*status_name)(int32_t status);
    library_caller *const *callers;

    atomic_bool is_loaded;
    uint8_t missing[MOST_HOST_FUNCTIONS / 8];
};

/* Generated from the folders of src/api. It ends with NULL. */
extern struct library *const libraries[];

/* Gives the number of the one that a guest names, if both ends have the same description of it. */
CUresult library_agree(struct call *call, const char *name, uint32_t version, uint64_t digest,
                       uint32_t *number);

/* It may be slow, and is safe from any thread. */
bool library_load(struct library *library, struct error *error);

/* One call of a library that is loaded, and has all that the call uses. */
struct routine {
    const struct library *library;
    const struct described_call *call;
};

/* False unless the numbers name one. */
bool routine_find(uint32_t library, uint32_t call, struct routine *routine);

int32_t routine_run(struct routine routine, const uint64_t *words);

/* Loads those that every host should have. */
bool libraries_load_expected(struct error *error);
