/*
 * Confines workers and relays, in named layers. vgpud describes a sandbox in a child's environment,
 * and the child enters it before it reads a guest's first byte or starts the driver.
 */
#pragma once

#include "host/sandbox/layers.h"

const char *layer_name(enum layer layer);

/* Reads names, separated by commas, or "all". */
bool layers_parse(const char *names, unsigned *layers, struct error *error);

/* The names, as layers_parse takes them. */
struct layer_names {
    char text[128];
} layers_format(unsigned layers);

/* Between fork and exec: makes the environment, and opens any descriptors that it names. */
bool sandbox_export(const struct sandbox *sandbox);

/*
 * Enters the sandbox that the environment describes, if any, while there is only one thread. After
 * a failure the process must end. If a layer is at fault, the error names it, or "failed" does.
 */
bool sandbox_enter(enum sandbox_role role, enum layer *failed, struct error *error);

/* Whether this process has entered a sandbox with that layer. */
bool sandbox_is_behind(enum layer layer);
