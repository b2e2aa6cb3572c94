/* Starts, reaps and ends vgpud's child processes, none of which outlives it. */
#pragma once

#include <sys/types.h>

#include "host/sandbox/sandbox.h"

struct redirection {
    int from, to;
};

struct child_plan {
    const char *role; /* for messages, such as "worker" */
    const char *program;
    const char *const *argv;
    struct redirection fds[6];
    size_t fd_count;   /* they go to 3 and the numbers that follow it, and it gets no others */
    const void *owner; /* for children_kill_owned, or NULL */
    const char *gpus;  /* its CUDA_VISIBLE_DEVICES, or NULL for vgpud's own */
    struct sandbox sandbox;
};

/* Returns the pid, or -1. The caller keeps its descriptors. */
pid_t child_start(const struct child_plan *plan, struct error *error);

/* Waits for it to end, and returns its wait status. */
int child_wait(pid_t pid);

/*
 * Returns the pid of one child that has ended, or 0 if there is none. Logs a violent end, which is
 * a crash unless someone killed the child.
 */
pid_t child_reap(bool *crashed);

/* Harmless if it has been reaped. */
void child_kill(pid_t pid);
void children_kill_owned(const void *owner);
void children_hand_over(const void *from, const void *to);

/* For a child whose owner was not known at its start. */
void child_set_owner(pid_t pid, const void *owner);

/* Those in this role that have not been killed. */
size_t children_count_owned(const void *owner, const char *role);

void children_stop_all(void);
