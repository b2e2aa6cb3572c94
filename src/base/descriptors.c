#include "base/descriptors.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"

static int spare = -1;

static void set_one_aside(void)
{
    if (spare < 0)
        spare = eventfd(0, EFD_CLOEXEC);
}

void descriptors_prepare(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    set_one_aside();
}

size_t descriptors_for_waiting(size_t most)
{
    /* Those that wait at all of a server's doors together hold under half of its descriptors. */
    enum {
        FULL_SHARE_AT = 1024
    };
    struct rlimit limit = {FULL_SHARE_AT, FULL_SHARE_AT};
    getrlimit(RLIMIT_NOFILE, &limit);
    return max_u64(most * min_u64(limit.rlim_cur, FULL_SHARE_AT) / FULL_SHARE_AT, 2);
}

int descriptors_accept(int listener, struct sockaddr *name, socklen_t *size, int flags)
{
    set_one_aside();
    int fd = accept4(listener, name, size, flags);
    if (fd >= 0 || (errno != EMFILE && errno != ENFILE) || spare < 0)
        return fd;
    close(spare);
    spare = -1;
    return accept4(listener, name, size, flags);
}
