/*
 * Tells a VM that has ended from one that is only silent. A VM that is slow or paused still has the
 * boards' page mapped, and /proc/self/pagemap says whether anyone else has, whatever their user or
 * namespace.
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

enum vm_state {
    VM_IS_THERE,
    VM_HAS_ENDED, /* everyone who was seen to map the boards has let go of them */
    VM_IS_UNSEEN
};

enum vm_state presence_look(struct presence *presence, const struct host_file *file, uint64_t now);

void presence_close(struct presence *presence);
