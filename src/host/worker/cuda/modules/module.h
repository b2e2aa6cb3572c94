/* Loaded modules. A module owns its functions and the record of its variables. */
#pragma once

#include "host/worker/core/context.h"
#include "host/worker/core/dispatch.h"

struct module {
    struct object object;
    CUmodule driver;
    struct charge image; /* the driver may keep a copy, to load kernels lazily */
    struct list functions;
    struct list globals;
};

/* The driver places variables outside the window, so those that the guest asked for are noted. */
bool module_globals_contain(uint64_t address, uint64_t size);

/* A NUL-terminated copy of a symbol's name, valid until the next call. NULL if it is too long. */
const char *symbol_name(struct bytes name);
