/*
 * Tells a VM that has ended from one that is only silent. A VM that is slow or paused still has the
 * boards' page mapped, and /proc/self/pagemap says whether anyone else has, whatever their user or
 * namespace. Where it cannot be read, no VM is ever found to have ended.
 */
#pragma once

#include "link/pci/host_file.h"

/* Starts zeroed. Owns a mapping and a descriptor, from the first check until it is closed. */
struct presence {
    bool open, was_shared;
    int pagemap;
    void *page; /* never touched; NULL if the file has a mapping of its own */
    uint64_t alone_since;
};

/* True once everyone who was seen to map the boards has let go of them. */
bool presence_has_ended(struct presence *presence, const struct host_file *file, uint64_t now);

void presence_close(struct presence *presence);
