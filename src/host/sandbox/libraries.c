#include "host/sandbox/libraries.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    return library_is_carried(name) || !strncmp(name, "libnvidia-", strlen("libnvidia-")) ||
           !strncmp(name, "libopenblas.", strlen("libopenblas."));
}

/* Where such a library is a link, the folder of its target is needed too. */
static bool add_target_folder(struct buffer *list, const char *library)
{
    char real[PATH_MAX];
    return !is_loaded_late(strrchr(library, '/') + 1) || !realpath(library, real) ||
           add_line(list, dirname(real));
}

/* In every format of the cache, the libraries' paths are plain strings. */
static bool add_cached_folders(struct buffer *list)
{
    FILE *cache = fopen("/etc/ld.so.cache", "re");
    if (!cache)
        return true;
    char *text = NULL;
    size_t capacity = 0;
    bool added = true;
    while (added && getdelim(&text, &capacity, '\0', cache) > 0) {
        char *name = strrchr(text, '/');
        if (*text != '/' || name == text || !strstr(name, ".so"))
            continue;
        added = add_target_folder(list, text);
        *name = '\0';
        added = added && (library_folders_holding(list, text) || library_folders_add(list, text));
    }
    free(text);
    fclose(cache);
    return added;
}

static bool add_searched_folder(struct buffer *list, const char *folder)
{
    DIR *files = *folder == '/' ? opendir(folder) : NULL;
    if (!files)
        return true;
    bool added = library_folders_add(list, folder);
    for (const struct dirent *file; added && (file = readdir(files));) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, file->d_name);
        added = add_target_folder(list, path);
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
    added = added && copy && add_cached_folders(list);
    for (const char *folder; added && (folder = strsep(&rest, ":"));)
        added = add_searched_folder(list, folder);
    free(copy);
    return added;
}
