/*
 * What a process takes of each device, kept where its peers can read it. Peers run the same program
 * under the same parent, as one vgpud's workers do. Each record is a memfd that only its own
 * process writes, so it ends with the process, however that dies. Needs no lock.
 */
#pragma once

#include <sys/types.h>

#include "softgpu/driver/core/device.h"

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

void usage_note_context(const struct device *device, bool exists);
void usage_note_memory(const struct device *device, int64_t change);

/* Spells of work may overlap, and then count once. */
void usage_begin(const struct device *device, enum activity activity);
void usage_end(const struct device *device, enum activity activity);

/* Visits this process, then each peer that /proc lets it read. */
void usage_survey(const struct device *device, void (*visit)(const struct usage *, void *state),
                  void *state);
