/* Scripts that together make every described call, from the descriptions' tables and examples. */
#pragma once

#include "base/buffer.h"

/* The function takes over each script. */
void build_described_seeds(void (*take)(struct buffer *script));
