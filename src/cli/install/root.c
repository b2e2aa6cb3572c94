#include "cli/install/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DRAFT_ENDING ".new-vgpu"

static int open_path(const struct root *root, const char *path, int flags)
{
    if (!*root->prefix)
        return open(path, flags | O_CLOEXEC);
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    long fd;
    /* The kernel asks for another try if anything at all was renamed or mounted meanwhile. */
    while ((fd = syscall(SYS_openat2, root->fd, path, &how, sizeof how)) < 0 && errno == EAGAIN)
        continue;
    return (int)fd;
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

static const char *name_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

static int open_parent(const struct root *root, const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(name_of(path) - path), path);
    return open_path(root, parent, O_RDONLY | O_DIRECTORY);
}

/* Closes the parent folder, and explains errno unless the change was made. */
static bool finish(const struct root *root, int parent, bool done, const char *verb,
                   const char *path, struct error *error)
{
    done = done && fsync(parent) == 0;
    close_keeping_errno(parent);
    const char *remedy = errno == EACCES || errno == EPERM    ? "Run this as root"
                         : errno == ENOSPC || errno == EDQUOT ? "Make room, and run this again"
                         : errno == EROFS                     ? "Mount it writable"
                                                              : "Mend that, and run this again";
    return done || fail(error, "cannot %s %.150s%.200s: %s. %s.", verb, root->prefix, path,
                        strerror(errno), remedy);
}

bool root_lock(struct root *root, const char *folder, struct error *error)
{
    root->fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0 || !realpath(folder, root->prefix) || flock(root->fd, LOCK_EX) < 0)
        return fail(error, "cannot open %.300s: %s. Give --root a folder that holds a system.",
                    folder, strerror(errno));
    if (!root->prefix[1])
        *root->prefix = '\0';
    return root_has_folder(root, "/") ||
           fail(error, "--root needs Linux 5.6 or later: %s. Run this in a chroot instead.",
                strerror(errno));
}

static bool opens(const struct root *root, const char *path, int flags)
{
    int fd = open_path(root, path, O_PATH | flags);
    close_keeping_errno(fd);
    return fd >= 0;
}

bool root_has(const struct root *root, const char *path)
{
    return opens(root, path, O_NOFOLLOW);
}

bool root_has_folder(const struct root *root, const char *path)
{
    return opens(root, path, O_DIRECTORY);
}

static bool read_link(int folder, const char *name, char target[PATH_MAX])
{
    ssize_t length = readlinkat(folder, name, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

bool root_resolve(const struct root *root, const char *path, char resolved[PATH_MAX])
{
    int fd = open_path(root, path, O_PATH);
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    bool done = fd >= 0 && read_link(AT_FDCWD, name, resolved);
    close_keeping_errno(fd);
    return done;
}

bool root_read_link(const struct root *root, const char *path, char target[PATH_MAX])
{
    int fd = open_path(root, path, O_PATH | O_NOFOLLOW);
    bool done = fd >= 0 && read_link(fd, "", target);
    close_keeping_errno(fd);
    return done;
}

char *root_read(const struct root *root, const char *path)
{
    int fd = open_path(root, path, O_RDONLY | O_NONBLOCK);
    struct stat status;
    char *text = fd >= 0 && fstat(fd, &status) == 0 ? calloc(status.st_size + 1, 1) : NULL;
    if (text && read(fd, text, status.st_size) < 0) {
        free(text);
        text = NULL;
    }
    close_keeping_errno(fd);
    return text;
}

bool root_find(const struct root *root, const char *folder, const char *pattern,
               bool (*visit)(const struct root *, const char *path, void *context), void *context)
{
    int fd = open_path(root, folder, O_RDONLY | O_DIRECTORY);
    struct dirent **files = NULL;
    int count = fd < 0 ? 0 : scandirat(fd, ".", &files, NULL, alphasort);
    close_keeping_errno(fd);
    bool found = false;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
        found = found || (!fnmatch(pattern, files[i]->d_name, 0) && visit(root, path, context));
        free(files[i]);
    }
    free(files);
    return found;
}

static bool write_new_file(int parent, const char *name, const char *text)
{
    unlinkat(parent, name, 0);
    int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool done = fd >= 0 && dprintf(fd, "%s", text) >= 0 && fsync(fd) == 0;
    close_keeping_errno(fd);
    return done;
}

bool root_write(const struct root *root, const char *path, const char *text, struct error *error)
{
    char draft[NAME_MAX + 1];
    snprintf(draft, sizeof draft, "%s" DRAFT_ENDING, name_of(path));
    int parent = open_parent(root, path);
    bool done = parent >= 0 && write_new_file(parent, draft, text) &&
                renameat(parent, draft, parent, name_of(path)) == 0;
    if (!done && parent >= 0) {
        int cause = errno;
        unlinkat(parent, draft, 0);
        errno = cause;
    }
    return finish(root, parent, done, "write", path, error);
}

bool root_make_link(const struct root *root, const char *path, const char *target,
                    struct error *error)
{
    int parent = open_parent(root, path);
    bool done = parent >= 0 && symlinkat(target, parent, name_of(path)) == 0;
    return finish(root, parent, done, "create", path, error);
}

bool root_make_folder(const struct root *root, const char *path, struct error *error)
{
    int parent = open_parent(root, path);
    bool done = parent >= 0 && mkdirat(parent, name_of(path), 0755) == 0;
    return finish(root, parent, done, "create", path, error);
}

bool root_remove(const struct root *root, const char *path, struct error *error)
{
    if (!root_has(root, path))
        return true;
    int parent = open_parent(root, path);
    bool done = parent >= 0 && unlinkat(parent, name_of(path), 0) == 0;
    return finish(root, parent, done, "remove", path, error);
}

bool root_remove_folder(const struct root *root, const char *path, struct error *error)
{
    if (!root_has(root, path))
        return true;
    int parent = open_parent(root, path);
    bool done = parent >= 0 && (unlinkat(parent, name_of(path), AT_REMOVEDIR) == 0 ||
                                errno == ENOTEMPTY || errno == ENOTDIR || errno == EBUSY);
    return finish(root, parent, done, "remove", path, error);
}

bool root_remove_draft(const struct root *root, const char *path, struct error *error)
{
    char draft[PATH_MAX + sizeof DRAFT_ENDING];
    snprintf(draft, sizeof draft, "%s" DRAFT_ENDING, path);
    return root_remove(root, draft, error);
}
