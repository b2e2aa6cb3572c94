/* Runs the doctor's helpers. They end with their parent, which is killed if it takes too long. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* A fork whose child does not outlive this process. */
pid_t fork_dependent(void);

struct subprocess {
    const char *const *argv;      /* starts with the program's path */
    bool as_under_run;            /* with the environment of "vgpu run", and not the present one */
    const char *first_folders;    /* to search for libraries, or NULL */
    const char *const *variables; /* more of NAME=VALUE, ending with NULL; or NULL */
    bool confined;                /* it can only read files and print */
};

/* Gives the wait status. The caller closes the stream, which has both stdout and stderr. */
FILE *subprocess_run(const struct subprocess *subprocess, int *status, struct error *error);

/* Runs "vgpu doctor" again, for one probe. False, with the cause, if it did not run to its end. */
bool subprocess_probe(const char *probe, bool as_under_run, struct error *error);

/* In a probe: the latest message from vgpu's libraries, or else the fallback. */
const char *probe_cause(const char *fallback);
