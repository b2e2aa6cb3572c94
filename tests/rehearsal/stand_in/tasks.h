/*
 * The GPU's scheduler. A task is what NVIDIA calls a QMD: a launch in memory, which names the tasks
 * that follow it. Graphs and the launches of a stream are chains of them.
 */
#pragma once

#include <stdint.h>

enum {
    TASK_SIZE = 384
};

/* Copying sets a task's state from its description. */
enum task_action {
    TASK_SCHEDULE = 2,
    TASK_COPY_AND_SCHEDULE = 3,
    TASK_DECREMENT = 7,
    TASK_PREFETCH_AND_SCHEDULE = 9,
    TASK_PREFETCH_COPY_AND_SCHEDULE = 10,
    TASK_COPY_AND_HOLD = 11,
    TASK_INCREMENT = 12,
};

/* Returns when all that this has set going is done. */
void task_act(uint64_t address, enum task_action action);
