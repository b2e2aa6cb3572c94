/*
 * The words for a host that is not there, on every link. A cause crosses the links only as text, so
 * they also tell a failure that is worth waiting out from a refusal.
 */
#pragma once

#include <string.h>

#include "base/error.h"

#define NO_ANSWER "it did not answer in time"
#define HUNG_UP "it closed the connection"
#define HOST_IS_UNREACHABLE "Check that the host is up, and that the network"
/* A guest cannot tell these causes apart. */
#define HOST_IS_NOT_SERVING                                                                   \
    "Either vgpud is not running on the host, or no tenant has this address, as when it has " \
    "been removed. See \"vgpu tenant list\" there."
#define NOBODY_LISTENS                                                                          \
    "Either vgpud (in a VM, \"vgpu agent\") is not running, or no tenant has this address, as " \
    "when it has been removed. Start what is down, or check VGPU_SERVER against \"vgpu tenant " \
    "list\" on the host."

static inline bool host_is_absent(const struct error *cause)
{
    return strstr(cause->text, NO_ANSWER) || strstr(cause->text, HUNG_UP) ||
           strstr(cause->text, HOST_IS_UNREACHABLE) || strstr(cause->text, HOST_IS_NOT_SERVING);
}
