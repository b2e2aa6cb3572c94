/*
 * What kernels print, and the text of their failed assertions. A driver keeps it until one of its
 * blocking calls, and then writes it to stdout or stderr. It belongs to the guest.
 */
#pragma once

#include "host/worker/driver/backend.h"

/* Before the driver is loaded. The log keeps the descriptor of standard error. */
bool console_capture(struct error *error);

/* Sends on what the driver has written so far. From any thread. */
void console_forward(void);

/*
 * Fetches and sends what has been printed up to a finished event, unless the guest is behind with
 * its reading. The text is then at hand for a sync that the guest answers by itself.
 */
void console_forward_early(CUevent finished);
