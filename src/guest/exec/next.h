/* Finds the functions that the hook stands in front of: libc's, or another preloaded library's. */
#pragma once

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct next {
    __typeof__(execv) *execv, *execvp;
    __typeof__(execve) *execve, *execvpe;
    __typeof__(fexecve) *fexecve;
    /* NULL before glibc 2.34. */
    int (*execveat)(int folder, const char *path, char *const *argv, char *const *envp, int flags);
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    __typeof__(system) *system;
    __typeof__(popen) *popen;
};

void next_find(struct next *next);

/* libc's own dlsym, whatever else is preloaded. */
void *plain_dlsym(void *library, const char *name);
