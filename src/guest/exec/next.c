#include "guest/exec/next.h"

#include <dlfcn.h>

/*
 * RTLD_NEXT means "after the caller". Through a library that wraps dlsym, the caller would be that
 * library, and the hook would find itself. A wrapper has no symbol version, so this passes it by.
 */
void *plain_dlsym(void *library, const char *name)
{
    static __typeof__(dlsym) *look_up;
    if (!look_up)
        look_up = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
    return look_up ? look_up(library, name) : dlsym(library, name);
}

void next_find(struct next *next)
{
    *next = (struct next){
        .execv = plain_dlsym(RTLD_NEXT, "execv"),
        .execvp = plain_dlsym(RTLD_NEXT, "execvp"),
        .execve = plain_dlsym(RTLD_NEXT, "execve"),
        .execvpe = plain_dlsym(RTLD_NEXT, "execvpe"),
        .fexecve = plain_dlsym(RTLD_NEXT, "fexecve"),
        .execveat = plain_dlsym(RTLD_NEXT, "execveat"),
        .posix_spawn = plain_dlsym(RTLD_NEXT, "posix_spawn"),
        .posix_spawnp = plain_dlsym(RTLD_NEXT, "posix_spawnp"),
        .system = plain_dlsym(RTLD_NEXT, "system"),
        .popen = plain_dlsym(RTLD_NEXT, "popen"),
    };
    /* The program must not find our failure in dlerror. */
    dlerror();
}
