/* The RAM that a process holds, as /proc shows it to any user. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* In bytes. Libraries and other files are in neither. */
struct resident {
    uint64_t own; /* in RAM or swap, with its page tables */
    uint64_t shared;
};

/* Zeros for a process that has ended. */
struct resident resident_read(pid_t pid);
