#include "host/sandbox/libraries.h"

#include <dirent.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/nvidia_libraries.h"

static const char *const usual_folders[] = {
    "/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/local/cuda/lib64",
};

size_t library_folders_holding(const struct buffer *list, const char *path)
{
    const char *line = (const char *)list->data;
    for (size_t length; line && *line; line += length + 1) {
        length = strcspn(line, "\n");
        if (!strncmp(line, path, length) && (length == 1 || !path[length] || path[length] == '/'))
            return length;
    }
    return 0;
}

static bool add_line(struct buffer *list, const char *path)
{
    size_t length = strlen(path);
    if (strchr(path, '\n') || library_folders_holding(list, path))
        return true;
    if (!buffer_reserve(list, list->size + length + 2))
        return false;
    list->size += sprintf((char *)list->data + list->size, "%s\n", path);
    return true;
}

bool library_folders_add(struct buffer *list, const char *folder)
{
    char real[PATH_MAX];
    return *folder != '/' || !realpath(folder, real) ||
           (add_line(list, real) && add_line(list, folder));
}

static bool is_loaded_late(const char *name)
{
    static const char *const starts[] = {"libnvidia-", "libopenblas.", DESCRIBED_LOADS};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    return library_is_carried(name);
}

/* Puts the target of an absolute path's first link in that link's place. False if it has none. */
static bool follow_first_link(char path[PATH_MAX])
{
    char link[PATH_MAX], target[PATH_MAX] = "", whole[PATH_MAX];
    for (int start = 1, end; path[start - 1]; start = end + 1) {
        end = start + (int)strcspn(path + start, "/");
        snprintf(link, sizeof link, "%.*s", end, path);
        if (readlink(link, target, sizeof target - 1) < 0)
            continue;
        int length = snprintf(whole, sizeof whole, "%.*s%s%s", *target == '/' ? 0 : start, path,
                              target, path + end);
        return length < PATH_MAX && memcpy(path, whole, length + 1);
    }
    return false;
}

/* Where such a library is behind links, it needs each folder that they lead through. */
static bool add_link_folders(struct buffer *list, const char *library)
{
    char path[PATH_MAX], folder[PATH_MAX];
    /* This also finds that the links come to an end. */
    if (!is_loaded_late(strrchr(library, '/') + 1) || !realpath(library, path))
        return true;
    snprintf(path, sizeof path, "%s", library);
    bool added = true;
    while (added && follow_first_link(path))
        added = library_folders_add(list, dirname(memcpy(folder, path, sizeof path)));
    return added;
}

/* NVIDIA's wheels each have a folder nvidia/NAME/lib, and their libraries look in the others'. */
static bool add_other_wheels(struct buffer *list, const char *folder)
{
    char pattern[PATH_MAX + 32], above[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/../..", folder);
    if (!realpath(pattern, above) || strcmp(strrchr(above, '/'), "/nvidia") != 0)
        return true;
    snprintf(pattern, sizeof pattern, "%s/*/lib/lib*.so*", above);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    bool added = true;
    for (size_t i = 0; added && i < files.gl_pathc; i++) {
        char *path = files.gl_pathv[i];
        if (is_loaded_late(strrchr(path, '/') + 1))
            added = add_link_folders(list, path) && library_folders_add(list, dirname(path));
    }
    globfree(&files);
    return added;
}

/* Until the visitor returns false. In every format of the cache, the paths are plain strings. */
static bool visit_cached(bool (*visit)(char *path, void *context), void *context)
{
    FILE *cache = fopen("/etc/ld.so.cache", "re");
    if (!cache)
        return true;
    char *text = NULL;
    size_t capacity = 0;
    bool goes_on = true;
    while (goes_on && getdelim(&text, &capacity, '\0', cache) > 0) {
        const char *name = strrchr(text, '/');
        if (*text == '/' && name != text && strstr(name, ".so"))
            goes_on = visit(text, context);
    }
    free(text);
    fclose(cache);
    return goes_on;
}

static bool add_cached_folder(char *library, void *list)
{
    char *name = strrchr(library, '/');
    bool is_carried = library_is_carried(name + 1), added = add_link_folders(list, library);
    *name = '\0';
    return added &&
           (library_folders_holding(list, library) || library_folders_add(list, library)) &&
           (!is_carried || add_other_wheels(list, library));
}

static bool add_searched_folder(struct buffer *list, const char *folder)
{
    DIR *files = *folder == '/' ? opendir(folder) : NULL;
    if (!files)
        return true;
    bool added = library_folders_add(list, folder) && add_other_wheels(list, folder);
    for (const struct dirent *file; added && (file = readdir(files));) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, file->d_name);
        added = add_link_folders(list, path);
    }
    closedir(files);
    return added;
}

bool library_folders_find(struct buffer *list)
{
    bool added = true;
    for (size_t i = 0; added && i < COUNT_OF(usual_folders); i++)
        added = library_folders_add(list, usual_folders[i]);
    const char *path = getenv("LD_LIBRARY_PATH");
    char *copy = strdup(path ? path : ""), *rest = copy;
    added = added && copy && visit_cached(add_cached_folder, list);
    for (const char *folder; added && (folder = strsep(&rest, ":"));)
        added = add_searched_folder(list, folder);
    free(copy);
    return added;
}

static bool folder_holds(const char *folder, size_t length, const char *soname)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, soname);
    return *folder == '/' && access(path, F_OK) == 0;
}

static bool is_another(char *path, void *soname)
{
    return strcmp(strrchr(path, '/') + 1, soname) != 0 || access(path, F_OK) != 0;
}

bool library_is_installed(const char *soname)
{
    for (const char *rest = getenv("LD_LIBRARY_PATH"); rest && *rest; rest += *rest == ':') {
        size_t length = strcspn(rest, ":");
        if (folder_holds(rest, length, soname))
            return true;
        rest += length;
    }
    for (size_t i = 0; i < COUNT_OF(usual_folders); i++)
        if (folder_holds(usual_folders[i], strlen(usual_folders[i]), soname))
            return true;
    return !visit_cached(is_another, (void *)soname);
}
