/* The rehearsal's machine: the caller's files, with a /dev, a network and a driver of its own. */
#pragma once

#include "base/error.h"
#include "stand_in/board.h"

/* Moves this process there, and has every program that starts there load the stand-in first. */
bool machine_enter(const char *stand_in, unsigned gpu_count, struct error *error);
