/* What can be asked of a GPU, under the names and in the units that nvidia-smi uses. */
#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <jansson.h>
#include <nvml.h>

#include "base/util.h"

struct field {
    const char *name, *alias, *unit; /* the last two may be NULL */
    /* Calls the NVML function, and on success gives a value for the caller to own. */
    nvmlReturn_t (*read)(const struct field *field, void *function, nvmlDevice_t device,
                         json_t **value);
    const char *function;
    int which;                /* one of several things that the function can give */
    const char *const *words; /* for the values of an enumeration; ends with NULL */
};

/* It ends with one that has no name. */
extern const struct field fields[];

/* By its name or its alias. NULL if there is none. */
const struct field *field_find(const char *name);

/* The GPU's value as nvidia-smi writes it. The text is the GPU's, or in the space. */
const char *field_show(const json_t *gpu, const char *name, bool with_unit, char space[128]);
