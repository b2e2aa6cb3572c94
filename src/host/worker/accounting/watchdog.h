/* Ends the worker when a kernel overruns its tenant's time limit. Nothing else can stop a kernel.
 */
#pragma once

#include <stdbool.h>

/* Starts its thread, unless that is running. */
bool watchdog_start(void);
