/*
 * Confines workers and relays, in named layers. vgpud describes a sandbox in a child's environment,
 * and the child enters it before it reads a guest's first byte or starts the driver.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* In the order in which they are applied. */
enum layer {
    LAYER_ENVIRONMENT,
    LAYER_LIMITS,
    LAYER_NETWORK,
    LAYER_MOUNTS,
    LAYER_LANDLOCK,
    LAYER_UID,
    LAYER_PRIVILEGES,
    LAYER_DUMPS,
    LAYER_SECCOMP,
    LAYER_HMM,
    LAYER_COUNT
};

#define LAYER_BIT(layer) (1u << (layer))
#define ALL_LAYERS (LAYER_BIT(LAYER_COUNT) - 1)

enum sandbox_role {
    SANDBOX_WORKER,
    SANDBOX_RELAY
};

/* The strings belong to the caller. */
struct sandbox {
    unsigned layers;      /* a set of LAYER_BIT; each is applied, or the process does not run */
    uid_t uid;            /* and gid, with LAYER_UID */
    const char *readable; /* the folders of libraries, one on each line; or NULL */
    const char *devices;  /* the files of its GPUs, as a pattern on each line; or NULL */
    const char *folder;   /* the one that it may write, with no link in its path; or NULL */
};

static inline bool sandbox_has(const struct sandbox *sandbox, enum layer layer)
{
    return sandbox->layers & LAYER_BIT(layer);
}

const char *layer_name(enum layer layer);

/* Reads names, separated by commas, or "all". */
bool layers_parse(const char *names, unsigned *layers, struct error *error);

/* The names, as layers_parse takes them. */
struct layer_names {
    char text[128];
} layers_format(unsigned layers);

/* Between fork and exec: makes the environment, and opens any descriptors that it names. */
bool sandbox_export(const struct sandbox *sandbox);

/*
 * Enters the sandbox that the environment describes, if any, while there is only one thread. After
 * a failure the process must end. If a layer is at fault, the error names it, or "failed" does.
 */
bool sandbox_enter(enum sandbox_role role, enum layer *failed, struct error *error);

/* Whether this process has entered a sandbox with that layer. */
bool sandbox_is_behind(enum layer layer);
