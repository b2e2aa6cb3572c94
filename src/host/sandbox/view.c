#include "host/sandbox/view.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const system_files[] = {
    "/proc", "/sys", "/etc/ld.so.cache", "/etc/alternatives", "/etc/nvidia", "/usr/share/nvidia",
};

/* Those that belong to no one GPU. dxg stands for them all under WSL. */
static const char *const common_devices[] = {
    "/dev/null", "/dev/zero", "/dev/urandom", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dxg",
};

static bool add(struct view *view, const char *path, enum access access, struct error *error)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return access != ACCESS_OWN ||
               fail(error, "cannot use %.300s: %s. Check the state folder.", path, strerror(errno));
    if (view->count == MOST_OPENINGS)
        return fail(error, "the sandbox would hold over %d paths. Shorten LD_LIBRARY_PATH.",
                    MOST_OPENINGS);
    bool is_for_group = S_ISCHR(file.st_mode) && !(file.st_mode & S_IWOTH);
    view->openings[view->count++] =
        (struct opening){path, access, S_ISDIR(file.st_mode), is_for_group ? file.st_gid : 0};
    return true;
}

static bool add_libraries(struct view *view, const char *lines, struct error *error)
{
    static char *copy;
    char *rest = copy = strdup(lines);
    bool added = copy || fail(error, "out of memory");
    for (const char *line; added && (line = strsep(&rest, "\n"));)
        added = add(view, line, ACCESS_READ, error);
    return added;
}

static bool find_gpu_files(const char *lines, glob_t *found)
{
    char *copy = strdup(lines), *rest = copy;
    bool listed = copy;
    int flags = 0;
    for (const char *line; listed && (line = strsep(&rest, "\n")); flags = GLOB_APPEND)
        listed = glob(line, flags, NULL, found) != GLOB_NOSPACE;
    free(copy);
    return listed;
}

static bool add_devices(struct view *view, const char *gpu_files, struct error *error)
{
    static glob_t found;
    if (gpu_files && !find_gpu_files(gpu_files, &found))
        return fail(error, "out of memory");
    for (size_t i = 0; i < COUNT_OF(common_devices); i++)
        if (!add(view, common_devices[i], ACCESS_WRITE, error))
            return false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!add(view, found.gl_pathv[i], ACCESS_WRITE, error))
            return false;
    return true;
}

bool view_plan(struct view *view, const struct sandbox *sandbox, struct error *error)
{
    if (sandbox->readable && !add_libraries(view, sandbox->readable, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(system_files); i++)
        if (!add(view, system_files[i], ACCESS_READ, error))
            return false;
    /* NVIDIA's driver names its threads here, and cuInit fails if it cannot. */
    static char threads[32];
    snprintf(threads, sizeof threads, "/proc/%d/task", getpid());
    return add(view, threads, ACCESS_WRITE, error) && add_devices(view, sandbox->devices, error) &&
           (!sandbox->folder || add(view, sandbox->folder, ACCESS_OWN, error));
}
