/* How a server learns that it should stop. */
#pragma once

#include "base/error.h"

/*
 * Returns a signalfd, which the caller owns, for SIGHUP, SIGINT, SIGTERM and one other signal (0
 * for none), or -1. From then on they are blocked, and SIGPIPE is ignored. Any of the first
 * three that was inherited as ignored stays so.
 */
int signals_watch(int other, struct error *error);
