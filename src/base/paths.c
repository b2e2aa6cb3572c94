#include "base/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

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

bool path_as_typed(const char *typed, char path[PATH_MAX], struct error *error)
{
    char copy[PATH_MAX];
    bool fits = snprintf(copy, sizeof copy, "%s", typed) < PATH_MAX;
    const char *rest = text_unquote(copy), *home = "";
    size_t first = strcspn(rest, "/");
    if (first == 1 && *rest == '~') {
        home = getenv("HOME");
        if (!home || *home != '/')
            return fail(error, "\"~\" means nothing here, as HOME is not set. Give the full path.");
        rest++;
    } else if (*rest == '~' || *rest == '$') {
        return fail(error, "no shell has expanded \"%.*s\". Give the full path.",
                    (int)min_u64(first, 64), rest);
    }
    return (fits && snprintf(path, PATH_MAX, "%s%s", home, rest) < PATH_MAX) ||
           fail(error, "the path is over %d bytes long. Use a shorter one.", PATH_MAX - 1);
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
