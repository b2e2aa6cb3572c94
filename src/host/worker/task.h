/*
 * Work that the guest does in stream order: host functions, and copies to and from memory that it
 * does not share. Each is a host function in the worker, so graphs capture it like any other work.
 */
#pragma once

#include "host/worker/context.h"

void tasks_close(struct context *context);
