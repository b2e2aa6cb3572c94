/* Gets the PTX out of what cuModuleLoadDataEx is given: text, or a fatbin that may be packed. */
#pragma once

#include "base/error.h"
#include "softgpu/driver/core/api.h"

/* The caller owns the text, which is from malloc and NUL-terminated. Needs no lock. */
CUresult image_read_ptx(const void *image, unsigned arch, char **text, struct error *error);
