/* Which of NVIDIA's libraries vgpu carries, and which are known not to work on it. */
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

/* Further names of those, for a library that NVIDIA has in several files. */
static const struct carried_library carried_parts[] = {DESCRIBED_PARTS};

/*
 * The end of the file's name, from ".so" on, or NULL if it is another library's. A wheel that
 * bundles a library puts a hash in its name: libNAME-0123abcd.so.1.
 */
static inline const char *library_suffix(const char *file_name, const char *soname)
{
    size_t stem = strcspn(soname, ".");
    if (strncmp(file_name, soname, stem) != 0)
        return NULL;
    const char *rest = file_name + stem;
    if (*rest == '-' && strspn(rest + 1, "0123456789abcdef") == 8)
        rest += 9;
    return strncmp(rest, ".so", 3) == 0 ? rest : NULL;
}

/* By the name of the real file, behind any links. */
static inline bool library_file_is_ours(const char *file_name)
{
    const char *ending = strrchr(file_name, '.');
    return !strncmp(file_name, "libvgpu-", strlen("libvgpu-")) ||
           (ending && !strcmp(ending, ".vgpu"));
}

/* In some version, which may not be this one. */
static inline bool library_is_carried(const char *file_name)
{
    for (size_t i = 0; i < COUNT_OF(carried_libraries); i++)
        if (library_suffix(file_name, carried_libraries[i].soname))
            return true;
    return false;
}

static inline const struct carried_library *library_among(const struct carried_library *libraries,
                                                          size_t count, const char *file_name)
{
    for (size_t i = 0; i < count; i++) {
        const char *suffix = library_suffix(file_name, libraries[i].soname);
        const char *ours = strchr(libraries[i].soname, '.');
        size_t length = strlen(ours);
        if (suffix && !strncmp(suffix, ours, length) && (!suffix[length] || suffix[length] == '.'))
            return &libraries[i];
    }
    return NULL;
}

/* vgpu's library of the same major version as this file, or NULL. */
static inline const struct carried_library *library_replacing(const char *file_name)
{
    return library_among(carried_libraries, COUNT_OF(carried_libraries), file_name);
}

/* The same for a file that is only a part of NVIDIA's. */
static inline const struct carried_library *library_with_part(const char *file_name)
{
    const struct carried_library *part =
        library_among(carried_parts, COUNT_OF(carried_parts), file_name);
    for (size_t i = 0; part && i < COUNT_OF(carried_libraries); i++)
        if (!strcmp(carried_libraries[i].file, part->file))
            return &carried_libraries[i];
    return NULL;
}

/* Whether its name starts as a described library's does, as those of its parts and variants do. */
static inline bool library_is_akin_to_described(const char *file_name)
{
    static const struct carried_library described[] = {DESCRIBED_LIBRARIES};
    for (size_t i = 0; i < COUNT_OF(described); i++)
        if (!strncmp(file_name, described[i].soname, strcspn(described[i].soname, ".")))
            return true;
    return false;
}

/*
 * NVIDIA's own, which ask the driver for private tables and cannot be rebuilt. One that is missing
 * here fails as cleanly, with advice that is less sure.
 */
static inline bool library_needs_private_tables(const char *file_name)
{
    static const char *const starts[] = {
        "libcupti", "libcutensor", "libnccl", "libnpp", "libnvblas", "libnvjpeg", "libnvshmem",
    };
    if (!file_name || library_is_carried(file_name))
        return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(file_name, starts[i], strlen(starts[i])))
            return true;
    return library_is_akin_to_described(file_name);
}
