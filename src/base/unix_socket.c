#include "base/unix_socket.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"

int unix_connect(const struct sockaddr_un *address, uint64_t timeout)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct timeval limit = {(time_t)(timeout / SECOND), (long)(timeout % SECOND / MICROSECOND)};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

    uint64_t deadline = clock_now() + timeout;
    while (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0) {
        if (errno == EINTR && clock_now() < deadline)
            continue;
        int cause = errno == EAGAIN || errno == EINTR ? ETIMEDOUT : errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

static bool clear_stale_socket(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return true;
    if (!S_ISSOCK(file.st_mode))
        return fail(error, "%s exists and is not a socket. Choose another path.", path);
    /* Only a live socket makes a caller wait, and it may be a guest's. */
    int fd = unix_connect(address, MILLISECOND);
    if (fd < 0 && errno == ECONNREFUSED) {
        unlink(path);
        return true;
    }
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        return fail(error, "cannot check who has %s: %s. %s", path, strerror(errno),
                    remedy_for(errno, ""));
    if (fd >= 0)
        close(fd);
    return fail(error, "another server already listens on %s. Stop it, or choose another path.",
                path);
}

int unix_listen(const struct sockaddr_un *address, struct error *error)
{
    struct sockaddr_un copy = *address;
    struct error cause;
    if (!make_folders(dirname(copy.sun_path), 0755, &cause)) {
        fail(error, "%.400s. Choose another address with --listen.", cause.text);
        return -1;
    }
    if (!clear_stale_socket(address, error))
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    fail(error, "cannot listen on unix:%s: %s. %s", address->sun_path, strerror(errno),
         remedy_for(errno, "Choose a path in a folder that you can write to."));
    if (fd >= 0)
        close(fd);
    return -1;
}

struct file_id file_id_at(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (struct file_id){file.st_dev, file.st_ino}
                                  : (struct file_id){0};
}

bool file_is_at(struct file_id file, const char *path)
{
    struct file_id found = file_id_at(path);
    return file.inode && found.inode == file.inode && found.device == file.device;
}
