/* The tree of objects that the driver allocates, each named by its client's handle and its own. */
#pragma once

#include "base/list.h"
#include "base/range_map.h"

enum object_class {
    CLASS_SYSTEM_MEMORY = 0x3e,
    CLASS_GPU_MEMORY = 0x40,
    CLASS_VIRTUAL_MEMORY = 0x70,
    CLASS_USER_MEMORY = 0x71,
    CLASS_OS_EVENT = 0x79,
    CLASS_DEVICE = 0x80,
    CLASS_SUBDEVICE = 0x2080,
    CLASS_ADDRESS_RANGE = 0x50a0,
    CLASS_DEBUGGER = 0x83de,
    CLASS_CONTEXT_SHARE = 0x9067,
    CLASS_ADDRESS_SPACE = 0x90f1,
    CLASS_CHANNEL_GROUP = 0xa06c,
    CLASS_DOORBELL = 0xc661,
    CLASS_CHANNEL = 0xc86f,
    CLASS_COPY_ENGINE = 0xc8b5,
    CLASS_CONFIDENTIAL = 0xcb33,
    CLASS_COMPUTE_ENGINE = 0xcbc0,
};

struct object {
    struct range key;
    struct list link, children;
    unsigned gpu;            /* its parent's, unless it is a device */
    struct memory *memory;   /* held; or NULL */
    struct channel *channel; /* owned; or NULL */
};

/* With no handle given, it picks one. A client is its own root. */
struct object *object_create(uint32_t client, uint32_t parent, uint32_t *handle);

struct object *object_find(uint32_t client, uint32_t handle);

/* And all beneath it. */
void object_destroy(struct object *object);
