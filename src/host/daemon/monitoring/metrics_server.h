/*
 * Serves the metrics over HTTP, from vgpud's own loop. It never waits for a scraper, and when too
 * many are connected it drops the oldest.
 */
#pragma once

#include "base/error.h"

/* The address is HOST:PORT. */
bool metrics_server_listen(const char *address, struct error *error);

/* Harmless if nothing listens. */
void metrics_server_close(void);
