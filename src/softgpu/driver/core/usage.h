/*
 * What a process takes of each device, kept where its peers can read it. Peers run the same program
 * under the same parent, as one vgpud's workers do. Each record is a memfd that only its own
 * process writes, so it ends with the process, however that dies. Needs no lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum activity {
    ACTIVITY_KERNELS,
    ACTIVITY_MEMORY, /* kernels, copies and memsets */
    ACTIVITY_COUNT
};

struct usage {
    pid_t pid;
    bool has_context;
    uint64_t memory;
    double busy[ACTIVITY_COUNT]; /* fractions of the last second */
};

/* Call it once, before the rest. If it fails, peers merely do not see this process. */
void usage_publish(void);

void usage_note_context(int ordinal, bool exists);
void usage_note_memory(int ordinal, int64_t change);

/* Spells of work may overlap, and then count once. */
void usage_begin(int ordinal, enum activity activity);
void usage_end(int ordinal, enum activity activity);

/* Visits this process, then each peer that /proc lets it read. */
void usage_survey(int ordinal, void (*visit)(const struct usage *, void *state), void *state);
