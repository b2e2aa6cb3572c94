/* Each shortcut's off switch, set by name in VGPU_DISABLE, so that both ways can be compared. */
#pragma once

#include "base/error.h"

enum shortcut {
    SHORTCUT_QUEUE = 1 << 0,
    SHORTCUT_LOCAL_ANSWERS = 1 << 1,
    SHORTCUT_SYNC_ELISION = 1 << 2,
    SHORTCUT_SPIN = 1 << 3,
    SHORTCUT_ZERO_COPY = 1 << 4,
    SHORTCUT_LAZY_LOAD = 1 << 5,
    SHORTCUT_MODULE_CACHE = 1 << 6,
    SHORTCUT_PATHS = 1 << 7,
    SHORTCUT_AVX512 = 1 << 8,
};

/* Reads a list of names, separated by commas or spaces, into a set of shortcuts. NULL is empty. */
bool shortcuts_parse(const char *names, unsigned *shortcuts, struct error *error);

/* Whether this process's own VGPU_DISABLE names it. */
bool shortcut_disabled_here(enum shortcut shortcut);
