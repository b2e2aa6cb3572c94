/* Drivers write what kernels print to the process's standard output. It belongs to the guest. */
#pragma once

#include "base/error.h"

/* Before the driver is loaded. */
bool console_capture(struct error *error);

/* Sends on what has been printed, ahead of the reply to a wait for the device. */
void console_forward(void);
