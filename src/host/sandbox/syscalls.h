/* The seccomp filters: a deny-list for workers, and an allow-list for relays. */
#pragma once

#include <seccomp.h>

#include "host/sandbox/layers.h"

/* Returns a filter for this process, which the caller releases, or NULL with errno set. */
scmp_filter_ctx syscall_filter_build(const struct sandbox *sandbox, enum sandbox_role role);
