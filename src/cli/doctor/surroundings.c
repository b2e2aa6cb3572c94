/* Which CUDA libraries the loader finds in the present environment, without "vgpu run". */
#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

#include "cli/doctor/checks.h"
#include "cli/doctor/libraries.h"
#include "cli/doctor/subprocess.h"
#include "guest/exec/lists.h"

static const char *path_of(void *library)
{
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

static bool lists(const char *variable, const char *separators, bool (*is_wanted)(struct entry))
{
    const char *list = getenv(variable);
    for (struct entry entry = {0}; entry_next(list, separators, &entry);)
        if (is_wanted(entry))
            return true;
    return false;
}

/* NVIDIA's runtime wants private tables from the driver, which no shim has. */
static bool check_runtime(void *driver, int major)
{
    char name[32];
    snprintf(name, sizeof name, "libcudart.so.%d", major);
    void *runtime = dlopen(name, RTLD_LAZY);
    if (!runtime || library_is_ours(path_of(runtime)))
        return true;
    __typeof__(cuInit) *init = dlsym(driver, "cuInit");
    __typeof__(cuDriverGetVersion) *get_version = dlsym(driver, "cuDriverGetVersion");
    int (*count_devices)(int *) = dlsym(runtime, "cudaGetDeviceCount");
    if (!init || !count_devices || init(0) != CUDA_SUCCESS)
        return true;
    /* A real driver that is too old for this runtime fails in the same way. */
    int version, count;
    if (!library_is_ours(path_of(driver)) && get_version && get_version(&version) == CUDA_SUCCESS &&
        version / 1000 < major)
        return true;
    int status = count_devices(&count);
    return status == 0 ||
           found(FAULT,
                 "%s replaces only libcuda, under NVIDIA's own runtime %s. cuInit succeeds, but "
                 "the runtime then asks for private driver tables and gives up with error %d. "
                 "Take that libcuda off the search path, and start programs with \"vgpu run\", "
                 "which replaces the runtime too.",
                 path_of(driver), path_of(runtime), status);
}

bool probe_surroundings(void)
{
    void *preloaded = dlopen("libcudart.so.13", RTLD_LAZY | RTLD_NOLOAD);
    findings->as_it_stands = lists("LD_PRELOAD", PRELOAD_SEPARATORS, is_guest_library) ||
                             lists("LD_LIBRARY_PATH", FOLDER_SEPARATORS, is_guest_folder);
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    bool is_ours = driver && library_is_ours(path_of(driver));
    if (findings->as_it_stands && !is_ours)
        return found(FAULT,
                     "%s comes ahead of vgpu's libcuda. Remove it, or start programs with \"vgpu "
                     "run\", which puts vgpu's first.",
                     driver ? path_of(driver) : dlerror());
    findings->as_it_stands = is_ours;
    if (driver && (!check_runtime(driver, 13) || !check_runtime(driver, 12)))
        return false;
    if (driver)
        note_other_driver(path_of(driver), "the loader's search path");
    if (!is_ours)
        return found(OK, "programs get the GPU when they are started with \"vgpu run\"");
    if (!preloaded || !library_is_ours(path_of(preloaded)))
        return found(WARNING, "vgpu's libraries are not preloaded, so a program's own copy of "
                              "NVIDIA's runtime would win. Start programs with \"vgpu run\".");
    return found(OK, "vgpu's libraries are preloaded");
}

static void note_cached_drivers(void)
{
    const char *argv[] = {"/sbin/ldconfig", "-p", NULL};
    int status;
    struct error error;
    FILE *output = subprocess_run(&(struct subprocess){.argv = argv}, &status, &error);
    if (!output)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, output);) {
        line[strcspn(line, "\n")] = '\0';
        const char *arrow = strstr(line, " => ");
        if (arrow && !strncmp(line, "\tlibcuda.so", strlen("\tlibcuda.so")))
            note_other_driver(arrow + strlen(" => "), "the loader's cache");
    }
    fclose(output);
}

bool check_surroundings(void)
{
    check_begin("environment");
    struct error error;
    if (!subprocess_probe("surroundings", false, &error))
        found(findings->as_it_stands ? FAULT : WARNING,
              "with the CUDA libraries on the search path, %s. Remove them, or start programs "
              "with \"vgpu run\".",
              error.text);
    if (findings_have_fault(0))
        return false;
    note_other_drivers_in(getenv("LD_LIBRARY_PATH"), "LD_LIBRARY_PATH");
    note_cached_drivers();
    return true;
}
