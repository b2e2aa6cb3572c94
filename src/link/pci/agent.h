/* The guest's end of the PCI link: shares the device's memory between the VM's processes. */
#pragma once

#include "channel/reception.h"

/*
 * Serves the reception's programs until stop_fd is readable. The caller owns both.
 *
 * The device is the text after "pci:": "auto", a bus address, or the host's file itself. While it
 * or its host is missing, programs are told why, and the agent goes on looking. A quiet agent
 * shares its programs' stderr, so it does not log the device's status.
 *
 * Without the module, only programs of root, of the agent's own user and of the direct user (a name
 * or a number; NULL for none) map the device. The agent pumps the others' rings.
 */
bool pci_agent_run(const char *device, const char *direct_user, struct reception *reception,
                   int stop_fd, bool quiet, struct error *error);
