/*
 * Runs one input in a fork of the fuzzer, for code that keeps its state until its process ends.
 * The child's coverage counts as the parent's. Targets that use this wrap _exit and sched_yield.
 */
#pragma once

#include "fuzz.h"

/* The child ends well if the function returns or calls _exit. Any other ending is a finding. */
void run_in_child(void (*function)(struct input), struct input input);
