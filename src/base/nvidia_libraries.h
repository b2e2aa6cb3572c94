/* Which of NVIDIA's libraries vgpu carries, and which cannot work on it. */
#pragma once

#include <string.h>

#include "base/util.h"
#include "generated/catalogue.h"

struct carried_library {
    const char *soname;
    const char *file;      /* vgpu's own, in the guest folder */
    const char *functions; /* what their names start with; NULL for the driver's short "cu" */
};

static const struct carried_library carried_libraries[] = {
    {"libcuda.so.1", "libvgpu-cuda.so", NULL},
    {"libnvidia-ml.so.1", "libvgpu-nvml.so", "nvml"},
    {"libcudart.so.13", "libvgpu-cudart13.so", "cuda"},
    {"libcudart.so.12", "libvgpu-cudart12.so", "cuda"},
    DESCRIBED_LIBRARIES};

/* Of any version. A wheel that bundles a library puts a hash in its name: libNAME-0123abcd.so.1. */
static inline bool library_is_carried(const char *file_name)
{
    for (size_t i = 0; i < COUNT_OF(carried_libraries); i++) {
        size_t stem = strcspn(carried_libraries[i].soname, ".");
        if (strncmp(file_name, carried_libraries[i].soname, stem) != 0)
            continue;
        const char *rest = file_name + stem;
        if (*rest == '-' && strspn(rest + 1, "0123456789abcdef") == 8)
            rest += 9;
        if (!strncmp(rest, ".so", 3))
            return true;
    }
    return false;
}

/* These ask the driver for private tables, as NVIDIA's runtime does, and cannot be rebuilt. */
static inline bool library_needs_private_tables(const char *soname)
{
    static const char *const names[] = {"libcudnn", "libcufft.so", "libcusolver", "libcusparse",
                                        "libnccl.so"};
    for (size_t i = 0; soname && i < COUNT_OF(names); i++)
        if (!strncmp(soname, names[i], strlen(names[i])))
            return !library_is_carried(soname);
    return false;
}
