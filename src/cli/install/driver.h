/* Finds NVIDIA's own driver on a system. */
#pragma once

#include "cli/install/root.h"

/* Each gives the path of one of its files: wherever the system keeps them, or in one folder. */
bool driver_find(const struct root *root, char found[PATH_MAX]);
bool driver_find_in(const struct root *root, const char *folder, char found[PATH_MAX]);

/* Fails if there is one, since vgpu's links would hide it. */
bool driver_is_absent(const struct root *root, struct error *error);
