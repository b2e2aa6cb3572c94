/*
 * Decides a child's environment: what its parent gave it, plus vgpu's libraries and the VGPU_
 * variables that this process started with. It owns a copy of those for the life of the process.
 */
#pragma once

#include <stdbool.h>

/* Call it once, before the program can change its environment. It alone allocates. */
void inheritance_note(void);

typedef int environment_user(char *const *environment, void *context);

/*
 * Returns what "use" returns for the environment that the file should run in. That is "given"
 * itself when nothing has to change. The file and "given" may be NULL.
 */
int with_inheritance(const char *file, char *const *given, environment_user *use, void *context);
