#include "host/daemon/admission/container_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"

struct layout {
    struct sockaddr_un copy;
    const char *private_folder, *tenant;
};

static bool take_apart(const struct address *address, struct layout *layout)
{
    if (address->kind != ADDRESS_UNIX)
        return false;
    layout->copy = address->local;
    char *folder = dirname(layout->copy.sun_path), *slash = strrchr(folder, '/');
    if (!slash)
        return false;
    *slash = '\0';
    layout->private_folder = folder;
    layout->tenant = slash + 1;
    slash = strrchr(folder, '/');
    return slash && !strcmp(slash, "/containers");
}

bool container_socket_prepare(const struct address *address, const char *tenant,
                              struct error *error)
{
    struct layout layout;
    if (!take_apart(address, &layout))
        return true;
    if (strcmp(layout.tenant, tenant) != 0)
        return fail(error, "%s lies in the folder of the tenant \"%s\". Put it in %s/%s.",
                    address->text, layout.tenant, layout.private_folder, tenant);
    return make_folders(layout.private_folder, 0700, error);
}

void container_socket_open_up(const struct address *address)
{
    struct layout layout;
    struct stat folder;
    if (!take_apart(address, &layout) || lstat(layout.private_folder, &folder) < 0 ||
        folder.st_uid != geteuid() || folder.st_mode & (S_IRWXG | S_IRWXO))
        return;
    /* A container that may write to its folder could have put a link there. */
    if (fchmodat(AT_FDCWD, address->local.sun_path, 0666, AT_SYMLINK_NOFOLLOW) < 0)
        log_line("vgpud",
                 "cannot open %s to a container's users: %s. Run \"chmod 666\" on the socket.",
                 address->text, strerror(errno));
}
