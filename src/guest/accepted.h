/*
 * The calls of one library that the host has accepted, by a hash of all that its status rests on.
 * The same again can be queued with no wait for the status. Needs no lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool accepted_before(uint64_t hash);

/* When there is no room, an older one is forgotten. */
void accepted_note(uint64_t hash);
