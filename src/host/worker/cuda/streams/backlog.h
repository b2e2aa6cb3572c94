/*
 * Keeps the commands that cannot go to the driver yet, and those that CUDA orders after them, while
 * all others are served. It keeps the objects that they name alive too. Dispatcher only.
 */
#pragma once

#include "host/worker/cuda/streams/ordering.h"
#include "host/worker/cuda/streams/stream.h"

bool backlog_is_empty(void);

/* For the latest command. It may be asked again. */
enum standing backlog_standing(const struct message *message);

/* For a command's own rule to build on (ordering.h). */
enum standing backlog_usual_standing(const struct message *message);

/* For a command in which the driver may wait for running kernels. */
enum standing backlog_standing_beside_kernels(const struct message *message);

/* For a command that needs the outcome of the last change to its object. */
enum standing backlog_standing_after_change(const struct message *message);

/* Whether a held command changes the object. */
bool backlog_changes(uint32_t id);

bool backlog_has_work_of(const struct context *context);

/* Takes a copy of a command that is behind others, or that the gate has refused. */
void backlog_add(const struct message *message);

/* The guest has sent far more since it was asked to wait. No more is read meanwhile. */
bool backlog_is_overflowing(void);

/* Offers each command whose time has come, and drops those that are taken. True if any was. */
bool backlog_advance(bool (*try_to_serve)(const struct message *message), bool is_pressed);
