/*
 * Connections that have no worker yet. A local program gets one as soon as it asks. Anything else
 * that speaks is handed to a relay, which asks on its behalf once it has proved to be a guest.
 * It owns the connections, and never waits for one.
 */
#pragma once

#include "host/daemon/admission/listener.h"

bool pending_init(struct error *error);

void pending_accept(struct listener *listener);

/* Drops the callers of a listener that is closing. */
void pending_drop_all(const struct listener *listener);

/* Answers those whose tenants are no longer full. Call it when that may have changed. */
void pending_retry(void);
