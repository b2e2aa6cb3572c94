/*
 * The agent's hold on the shared memory: through the guest module, through sysfs, or in the host's
 * file itself. A device owns its descriptor and the mapping of the boards.
 */
#pragma once

#include "link/pci/board.h"
#include "link/pci/bus.h"

struct pci_device {
    int memory; /* sysfs's resource2, or the file */
    uint64_t size;
    char node[32]; /* the module's, or empty without it */
    uint8_t *boards;
    struct bus_address address;
    struct lock_space locks;
    bool slow;
    char description[320]; /* which device this is, and how it is mapped */
};

/* Finds memory that carries vgpu's header, and writes to none. The name is what follows "pci:". */
bool pci_device_open(struct pci_device *device, const char *name, const char *bus_folder,
                     struct error *error);
void pci_device_close(struct pci_device *device);

/*
 * Returns a descriptor that maps the range, for the caller to own, or -1. With EBUSY, a descriptor
 * or mapping from an earlier claim still exists, perhaps one by another agent.
 */
int pci_device_claim(const struct pci_device *device, uint64_t offset, uint64_t size);

/* The right to write a slice's board. Unlike a claim, it ends with the agent. */
bool pci_device_lock_board(const struct pci_device *device, unsigned index);
void pci_device_unlock_board(const struct pci_device *device, unsigned index);
