/* The functions of libc through which the driver reaches its kernel module. */
#undef _FORTIFY_SOURCE /* which defines poll itself */
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "board.h"
#include "engine.h"
#include "escapes.h"
#include "interrupts.h"
#include "memory.h"
#include "uvm.h"

#define HOOK __attribute__((visibility("default")))

static bool is_device_file(const struct stat *file)
{
    struct stat control;
    return file->st_mode == (S_IFREG | DEVICE_FILE_MODE) && stat(BOARD_FILE, &control) == 0 &&
           control.st_dev == file->st_dev && board_get();
}

static bool is_device(int fd)
{
    struct stat file;
    return fd >= 0 && fstat(fd, &file) == 0 && is_device_file(&file);
}

HOOK int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!is_interrupt(fd) && !is_device(fd))
        return (int)syscall(SYS_ioctl, fd, request, argument);
    engine_lock();
    if (_IOC_TYPE(request) == ESCAPE_TYPE)
        escape_answer(fd, _IOC_NR(request), argument, _IOC_SIZE(request));
    else
        uvm_answer(request, argument);
    engine_unlock();
    return 0;
}

HOOK void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!is_device(fd))
        return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    engine_lock();
    void *mapped = memory_map_file(fd, address, size, flags);
    engine_unlock();
    return mapped;
}

HOOK void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return mmap(address, size, protection, flags, fd, offset);
}

HOOK int poll(struct pollfd *fds, nfds_t count, int milliseconds)
{
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    int ready = ppoll(fds, count, milliseconds < 0 ? NULL : &limit, NULL);
    for (nfds_t i = 0; ready > 0 && i < count; i++)
        if (fds[i].revents & POLLIN)
            interrupt_acknowledge(fds[i].fd);
    return ready;
}

static dev_t device_number(const char *name)
{
    if (!strncmp(name, "nvidia-uvm", strlen("nvidia-uvm")))
        return makedev(UVM_MAJOR, strstr(name, "tools") != NULL);
    char last = name[strlen(name) - 1];
    return makedev(NVIDIA_MAJOR, last == 'l' ? CONTROL_MINOR : last - '0');
}

/* The driver was built for an old glibc, so its stat has this name, and newer programs' has not. */
int __xstat(int version, const char *path, struct stat *file);
HOOK int __xstat(int version, const char *path, struct stat *file)
{
    (void)version;
    int result = stat(path, file);
    if (result == 0 && is_device_file(file)) {
        file->st_mode = S_IFCHR | 0666;
        file->st_uid = file->st_gid = 0;
        file->st_rdev = device_number(basename(path));
    }
    return result;
}
