/*
 * An empty network, and a root that holds only the view. There is no PID namespace: NVML reports
 * the host's pids, and vgpud must be able to match them.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h> /* and so not sys/mount.h, which clashes with it in some versions */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/namespaces.h"
#include "base/paths.h"
#include "host/sandbox/steps.h"

#define UNMOUNT_DETACH 2

static bool unshare_somehow(const struct entry *entry, int kinds, struct error *error)
{
    if (unshare(kinds) == 0)
        return true;
    /* In a user namespace of our own, no other uid exists to change to. */
    if (errno != EPERM || sandbox_has(&entry->sandbox, LAYER_UID))
        return fail(error, "cannot make a namespace: %s. vgpud needs CAP_SYS_ADMIN for it.",
                    strerror(errno));
    return (user_namespace_enter() && unshare(kinds) == 0) ||
           fail(error, "cannot make a user namespace: %s. Allow those, or run vgpud as root.",
                strerror(errno));
}

bool leave_network(const struct entry *entry, struct error *error)
{
    return unshare_somehow(entry, CLONE_NEWNET | CLONE_NEWIPC, error);
}

static bool set_attributes(int tree, const char *path, unsigned flags, uint64_t attributes)
{
    struct mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NOSUID};
    return syscall(SYS_mount_setattr, tree, path, flags, &change, sizeof change) == 0;
}

/* Returns a copy of its mounts that is attached nowhere, or -1. */
static int copy_tree(const struct opening *opening)
{
    static const uint64_t attributes[] = {
        [ACCESS_READ] = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
        [ACCESS_WRITE] = MOUNT_ATTR_NOEXEC,
        [ACCESS_OWN] = MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NODEV,
    };
    int tree = (int)syscall(SYS_open_tree, AT_FDCWD, opening->path,
                            OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    return tree >= 0 && set_attributes(tree, "", AT_EMPTY_PATH | AT_RECURSIVE,
                                       attributes[opening->access])
               ? tree
               : -1;
}

/* Any folder would do to mount it on, and this one is sure to exist. */
static bool pivot_to_empty_root(void)
{
    return syscall(SYS_mount, "vgpu", "/proc", "tmpfs", MS_NODEV | MS_NOEXEC, "mode=755") == 0 &&
           chdir("/proc") == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           syscall(SYS_umount2, ".", UNMOUNT_DETACH) == 0 && chdir("/") == 0;
}

static bool attach_tree(int tree, const struct opening *opening)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", opening->path);
    if (!opening->is_folder)
        *strrchr(folder, '/') = '\0';
    struct error unused;
    return (!*folder || make_folders(folder, 0755, &unused)) &&
           (access(opening->path, F_OK) == 0 || mknod(opening->path, S_IFREG, 0) == 0) &&
           syscall(SYS_move_mount, tree, "", AT_FDCWD, opening->path,
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) == 0 &&
           close(tree) == 0;
}

static bool refused(struct error *error, const char *path)
{
    return fail(error,
                "cannot mount %.200s: %s. It takes Linux 5.12, and no policy against mounts.", path,
                strerror(errno));
}

bool replace_root(const struct entry *entry, struct error *error)
{
    const struct view *view = &entry->view;
    if (!unshare_somehow(entry, CLONE_NEWNS, error))
        return false;
    if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return refused(error, "/");
    int trees[MOST_OPENINGS];
    size_t count = view->count;
    for (size_t i = 0; i < count; i++)
        if ((trees[i] = copy_tree(&view->openings[i])) < 0)
            return refused(error, view->openings[i].path);
    if (!pivot_to_empty_root())
        return refused(error, "a new root");
    mode_t mask = umask(022);
    for (size_t i = 0; i < count; i++)
        if (!attach_tree(trees[i], &view->openings[i]))
            return refused(error, view->openings[i].path);
    umask(mask);
    return set_attributes(AT_FDCWD, "/", 0, MOUNT_ATTR_RDONLY) || refused(error, "the new root");
}
