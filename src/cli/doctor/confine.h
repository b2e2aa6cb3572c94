/* The loader trusts the files that it maps, so it gets no more than it needs to list one. */
#pragma once

#include "base/error.h"

/* From here on, this process and what it executes can read files and print, and nothing else. */
bool confine_to_reading(struct error *error);
