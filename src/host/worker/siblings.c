#include "host/worker/siblings.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/launch.h"

static uint32_t own_guest_pid;

static struct flock record(uint32_t worker_pid, uint32_t guest_pid)
{
    return (struct flock){.l_type = F_WRLCK,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)(worker_pid & INT32_MAX) << 32,
                          .l_len = (off_t)guest_pid + 1};
}

void siblings_announce(uint32_t guest_pid)
{
    own_guest_pid = guest_pid;
    struct flock lock = record(getpid(), guest_pid);
    fcntl(WORKER_LEDGER_FD, F_SETLK, &lock);
}

bool siblings_guest_pid(uint32_t worker_pid, uint32_t *guest_pid)
{
    /* A process never sees its own lock. */
    *guest_pid = own_guest_pid;
    if (worker_pid == (uint32_t)getpid())
        return true;
    struct flock lock = record(worker_pid, 0);
    if (fcntl(WORKER_LEDGER_FD, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return false;
    *guest_pid = lock.l_len - 1;
    return true;
}
