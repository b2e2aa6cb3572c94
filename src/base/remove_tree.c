#include "base/remove_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static DIR *open_folder(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !folder)
        close(fd);
    return folder;
}

static const char *next_name(DIR *folder)
{
    const struct dirent *entry = readdir(folder);
    while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")))
        entry = readdir(folder);
    return entry ? entry->d_name : NULL;
}

static bool remove_if_simple(int parent, const char *name)
{
    return unlinkat(parent, name, 0) == 0 || errno == ENOENT ||
           (errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

static bool move_up(int parent, const char *name, int top)
{
    static unsigned long serial;
    for (;;) {
        char fresh[24];
        snprintf(fresh, sizeof fresh, "%lu", serial++);
        if (renameat(parent, name, top, fresh) == 0)
            return true;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return false;
    }
}

/* Folders inside it move to the top, so that depth costs neither stack nor descriptors. */
static bool dissolve(int top, const char *name)
{
    DIR *folder = open_folder(top, name);
    if (!folder)
        return false;
    bool emptied = true;
    for (const char *inner; emptied && (inner = next_name(folder));)
        emptied = remove_if_simple(dirfd(folder), inner) ||
                  (errno == ENOTEMPTY && move_up(dirfd(folder), inner, top));
    closedir(folder);
    return emptied && remove_if_simple(top, name);
}

bool remove_tree(const char *path)
{
    if (remove_if_simple(AT_FDCWD, path))
        return true;
    DIR *top = open_folder(AT_FDCWD, path);
    if (!top)
        return false;
    bool going = true;
    for (bool found = true; going && found; rewinddir(top)) {
        found = false;
        for (const char *name; going && (name = next_name(top)); found = true)
            going = remove_if_simple(dirfd(top), name) ||
                    (errno == ENOTEMPTY && dissolve(dirfd(top), name));
    }
    closedir(top);
    return going && remove_if_simple(AT_FDCWD, path);
}
