#include "link/pci/file_owner.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "channel/range_lock.h"

/*
 * Holds the path at which vgpud has accepted the file, so that the operator can then give it to any
 * user. Only root can set it.
 */
#define ACCEPTED "trusted.vgpu.path"
#define TENANT "trusted.vgpu.tenant"

static bool was_accepted(int fd, const char *path)
{
    char value[PATH_MAX] = "";
    return fgetxattr(fd, ACCEPTED, value, sizeof value - 1) > 0 && !strcmp(value, path);
}

static void mark_accepted(int fd, const char *path)
{
    fsetxattr(fd, ACCEPTED, path, strlen(path), 0);
}

static bool is_stranger(uid_t user)
{
    if (user == 0 || user == geteuid())
        return false;
    /* libvirt runs QEMU as one of these, and gives it the file. */
    const struct passwd *entry = getpwuid(user);
    return !entry ||
           (strcmp(entry->pw_name, "libvirt-qemu") != 0 && strcmp(entry->pw_name, "qemu") != 0);
}

/* The file, or any folder or link on the way to it, could have been made first. */
static bool check_makers(const char *path, struct error *error)
{
    char name[PATH_MAX], folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    do {
        memcpy(name, folder, sizeof name);
        const char *parent = dirname(folder);
        memmove(folder, parent, strlen(parent) + 1);
        struct stat own, above;
        if (lstat(name, &own) == 0 && stat(folder, &above) == 0 && above.st_mode & S_IWOTH &&
            own.st_uid != above.st_uid && is_stranger(own.st_uid))
            return fail(error,
                        "user %u owns %.100s, which anyone could have made first. Remove it, and "
                        "give the file to QEMU's user once vgpud has made it; or keep the file in "
                        "a folder of root's.",
                        own.st_uid, name);
    } while (strcmp(name, folder) != 0);
    return true;
}

bool file_owner_check(int fd, const char *path, const struct stat *status, struct error *error)
{
    /* Taking that access away would not take the file from those who have it open. */
    if (status->st_mode & S_IWOTH)
        return fail(error, "every user of this host may write it. Stop the VM and remove the file, "
                           "and give it to QEMU's user once vgpud has made it anew.");
    if (!was_accepted(fd, path) && !check_makers(path, error))
        return false;
    /* QEMU creates the file readable by all. */
    if (status->st_mode & S_IROTH && fchmod(fd, status->st_mode & (S_IRWXU | S_IRWXG)) < 0)
        return fail(error, "every user of this host may read it. Give it the mode 600 or 660.");
    mark_accepted(fd, path);
    return true;
}

bool file_owner_mark(int fd, const char *tenant)
{
    char earlier[256] = "";
    if (fgetxattr(fd, TENANT, earlier, sizeof earlier - 1) > 0)
        return !strcmp(earlier, tenant);
    fsetxattr(fd, TENANT, tenant, strlen(tenant), 0);
    return true;
}

bool file_owner_renew(int fd, const char *path)
{
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    struct stat old;
    int fresh = fstat(fd, &old) < 0 ? -1 : mkostemp(draft, O_CLOEXEC);
    if (fresh < 0)
        return false;
    if (was_accepted(fd, path))
        mark_accepted(fresh, path);
    if (ftruncate(fresh, old.st_size) == 0 &&
        fchmod(fresh, old.st_mode & (S_IRWXU | S_IRWXG)) == 0 &&
        fchown(fresh, old.st_uid, old.st_gid) == 0 && rename(draft, path) == 0)
        return close(fresh) == 0;
    close_failed(fresh);
    unlink(draft);
    /* Without the right to give a file away, it can still be removed. */
    return unlink(path) == 0;
}
