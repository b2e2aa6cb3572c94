/* What a sandbox is made of: its layers, and what they leave open. */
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
