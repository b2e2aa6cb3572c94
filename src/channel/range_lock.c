#include "channel/range_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static struct flock lock_on(uint64_t offset, uint64_t size)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = (off_t)size};
}

bool range_lock(int fd, uint64_t offset, uint64_t size)
{
    struct flock lock = lock_on(offset, size);
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

void range_unlock(int fd, uint64_t offset, uint64_t size)
{
    struct flock lock = lock_on(offset, size);
    lock.l_type = F_UNLCK;
    fcntl(fd, F_OFD_SETLK, &lock);
}

int range_lock_open(int fd, uint64_t offset, uint64_t size)
{
    /* Not by its name, which may be another file's by now. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int copy = open(path, O_RDWR | O_CLOEXEC);
    if (copy < 0 || range_lock(copy, offset, size))
        return copy;
    if (errno == EAGAIN)
        errno = EBUSY;
    return close_failed(copy);
}

bool range_is_locked(int fd, uint64_t offset, uint64_t size)
{
    struct flock lock = lock_on(offset, size);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int close_failed(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}
