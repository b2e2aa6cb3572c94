/* Which of NVIDIA's libraries cannot work on vgpu. */
#pragma once

#include <string.h>

#include "base/util.h"

/* These ask the driver for private tables, as NVIDIA's runtime does, and cannot be rebuilt. */
static inline bool library_needs_private_tables(const char *soname)
{
    static const char *const names[] = {"libcublasLt.so", "libcudnn",    "libcufft.so",
                                        "libcurand.so",   "libcusolver", "libcusparse",
                                        "libnccl.so"};
    for (size_t i = 0; soname && i < COUNT_OF(names); i++)
        if (!strncmp(soname, names[i], strlen(names[i])))
            return true;
    return false;
}
