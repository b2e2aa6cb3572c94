/*
 * For programs that look for NVIDIA's vendor id in sysfs. It is not the default, because installers
 * that see that id load NVIDIA's kernel driver.
 */
#pragma once

#include "base/error.h"

/*
 * Moves this process to a private mount namespace, in which vgpu's PCI device has the backing GPU's
 * vendor, device and class. VGPU_SERVER must name the agent's socket.
 */
bool pci_identity_show(struct error *error);
