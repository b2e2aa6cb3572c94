/*
 * Work that the guest does in stream order. Its host functions are host functions here too. Its
 * side of copies and fills of memory that it does not share is a stop at a dock (courier.h).
 * Graphs capture both like any other work.
 */
#pragma once

#include "host/worker/context.h"

/* Within its batch, before a graph is launched. */
void tasks_expect_graph(const struct context *context);

void tasks_close(struct context *context);
