/*
 * What kernels print, and the text of their failed assertions. A driver keeps it until one of its
 * blocking calls, and then writes it to stdout or stderr. It belongs to the guest, so both
 * streams are replaced, and the text is sent ahead of the next reply or host function. What the
 * guest has yet to read waits in the outbox, which has 48 MiB more room than the printf buffer.
 *
 * NVIDIA's driver never writes it out in a query that succeeds. So a query that finds its work done
 * is followed by a wait that ends at once, as is each batch of launches that the meter sees end.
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
