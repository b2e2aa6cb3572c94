/* The agent's side of the common heap: it lends units, and notes each in the table
 * (channel/loan.h). */
#pragma once

#include "link/pci/board.h"
#include "link/pci/device.h"

/*
 * Claims a free unit for a place in the slice's arena. The caller owns the unit's descriptor.
 * False if there is none.
 */
bool lending_lend(const struct pci_device *device, const struct host_board *host, unsigned slice,
                  uint32_t place, struct region *unit);

/* For a unit that the slice's worker has cleared. vgpud frees those that a process leaves behind.
 */
void lending_take_back(const struct pci_device *device, const struct host_board *host,
                       unsigned slice, uint32_t place);

bool lending_has_lent(const struct pci_device *device, const struct host_board *host,
                      unsigned slice);
