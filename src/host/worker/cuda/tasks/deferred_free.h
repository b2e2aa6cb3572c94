/*
 * Frees the pinned memory that destroyed graphs and streams have left. A driver waits for all work
 * before it frees any, and that work may be waiting for the dispatcher. So it is done only while
 * the devices are idle.
 */
#pragma once

/* Frees what it can. Returns a descriptor that is readable when it should try again, or -1. */
int deferred_free_try(void);
