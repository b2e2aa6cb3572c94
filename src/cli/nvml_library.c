#include "cli/nvml_library.h"

#include <dlfcn.h>
#include <stdio.h>

#include "cli/environment.h"

static void *library;

/* The driver comes first and by its path, so that NVML cannot find another on the search path. */
bool nvml_library_load(struct error *error)
{
    static const char *const files[] = {"libvgpu-cuda.so", "libvgpu-nvml.so"};
    char folder[PATH_MAX], path[PATH_MAX + 32];
    if (!environment_guest_folder(folder, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        snprintf(path, sizeof path, "%s/%s", folder, files[i]);
        library = dlopen(path, RTLD_NOW);
        if (!library)
            return fail(error, "%s. Build or install vgpu again.", dlerror());
    }
    return true;
}

void *nvml_library_find(const char *function)
{
    return dlsym(library, function);
}
