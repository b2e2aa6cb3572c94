/* Scripts that together make every described call, from the descriptions' tables and examples. */
#pragma once

#include "base/buffer.h"

/* The function takes over each script. */
void build_described_seeds(void (*take)(struct buffer *script));

/* The same calls, with each device pointer in turn leading past the end of the guest's memory. */
void build_straying_scripts(void (*take)(struct buffer *script));
