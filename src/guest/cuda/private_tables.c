#include "guest/cuda/private_tables.h"

#include <dlfcn.h>

#include "base/nvidia_libraries.h"
#include "guest/core/report.h"

#define NEEDS_TABLE "needs a private driver table that vgpu does not have"

/* NVIDIA's runtime asks for this one as it starts, and gives up without it. */
static bool is_the_runtimes(const CUuuid *id)
{
    return !memcmp(id, "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9",
                   sizeof *id);
}

CUresult private_table_refuse(const CUuuid *id)
{
    /* An id is a constant of whatever asks for it. */
    Dl_info found;
    const char *asker = dladdr(id, &found) && *found.dli_fname ? found.dli_fname : "this program";
    const char *name = basename(asker);
    if (library_needs_private_tables(name))
        report("%s " NEEDS_TABLE ". Run the program without the feature that uses that library.",
               asker);
    else if (is_the_runtimes(id) && library_is_carried(name))
        report("%s is NVIDIA's own, and " NEEDS_TABLE ". Start the program with \"vgpu run\", "
               "which replaces those of CUDA 12 and 13.",
               asker);
    else if (is_the_runtimes(id))
        report("%s has NVIDIA's runtime linked statically, which " NEEDS_TABLE ". Rebuild it with "
               "\"nvcc -cudart shared\", or start an unstripped program with \"vgpu run\".",
               asker);
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_ERROR_NOT_SUPPORTED;
}
