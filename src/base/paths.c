#include "base/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_beside_program(const char *relative, char path[PATH_MAX], struct error *error)
{
    char program[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return fail(error, "cannot read /proc/self/exe: %s. Mount /proc.", strerror(errno));
    char joined[2 * PATH_MAX];
    snprintf(joined, sizeof joined, "%s/%s", dirname(program), relative);
    if (!realpath(joined, path))
        return fail(error, "cannot find %.300s: %s. Build or install vgpu again.", joined,
                    strerror(errno));
    return true;
}

bool make_folders(const char *path, unsigned mode, struct error *error)
{
    struct stat file;
    if (stat(path, &file) == 0)
        return S_ISDIR(file.st_mode) || fail(error, "%.300s is not a folder", path);

    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    if (errno == ENOENT && *path && !make_folders(dirname(copy), 0755, error))
        return false;
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return fail(error, "cannot create the folder %.300s: %s", path, strerror(errno));
    return true;
}
