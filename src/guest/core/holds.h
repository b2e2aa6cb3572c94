/*
 * Keeps an object alive while a call that uses it is without the session's lock. Whoever destroys
 * it, or closes its context, waits for that call. No other thread does.
 */
#pragma once

#include "guest/core/call.h"
#include "guest/core/handles.h"

/* Holds its context too. Once let go, it lasts until the lock is next given up. */
void object_hold(struct object *object);
void object_let_go(struct object *object);

/* Waits for a call without the lock, holding the object. */
CUresult call_finish_holding(struct ticket *ticket, struct object *object);

/* Before it is destroyed. Its handle is stale at once, and the wait for holders gives up the lock.
 */
void object_withdraw(struct object *object);

/* The same for all of a context's objects. */
void objects_withdraw_all(struct context *context);
