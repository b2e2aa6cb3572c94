/* The links by which programs find vgpu's libraries, and by which systemd finds its agent. */
#pragma once

#include "cli/install/record.h"

/* The tree is vgpu's prefix, as the system that is changed sees it. */
bool links_add(struct record *record, const char *tree, struct error *error);
