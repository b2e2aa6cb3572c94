/* Looks for NVIDIA's own driver, which vgpu's libraries must never hide from programs. */
#pragma once

#include "cli/install/root.h"

bool driver_is_absent(const struct root *root, struct error *error);
