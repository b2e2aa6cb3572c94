/* What this machine is set up for, which decides whether a command may have a private device. */
#pragma once

#include "base/address.h"

#define SOCKET_FOLDER "/run/vgpu/"
/* Where a CDI spec puts vgpu's. Images for NVIDIA's GPUs already have it on LD_LIBRARY_PATH. */
#define CONTAINER_LIBRARIES "/usr/local/nvidia/lib64"

/* Whether its GPU is a host's. If so, it says what shows that, and what to do if nothing listens.
 */
bool machine_is_guest(struct error *sign);

/* For an agent that takes the default socket. The mark outlasts it, until the next boot. */
void machine_mark_as_guest(void);

/* Whether it has an NVIDIA GPU or NVIDIA's driver, working or not. */
bool machine_has_nvidia(void);

/* For a private server. The CPU stands in only where there is no GPU to be had. */
const char *machine_backend(void);
