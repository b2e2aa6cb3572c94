/* The life of a worker that vgpud has started before any guest asked for it. */
#pragma once

/*
 * Starts the driver, and sleeps until the handover. Returns the arguments of "serve", with the
 * descriptors in their places. Ends the process if vgpud no longer wants it.
 */
char **wait_for_guest(void);
