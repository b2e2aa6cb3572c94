#include "host/worker/modes/ready.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/handover.h"
#include "host/launch.h"
#include "host/worker/core/session.h"
#include "host/worker/driver/backend.h"

static void place_descriptors(const union handover_control *control)
{
    int fds[MOST_HANDED_FDS];
    size_t size = control->header.cmsg_len - CMSG_LEN(0);
    memcpy(fds, CMSG_DATA(&control->header), size);
    for (size_t i = 0; i < size / sizeof *fds; i++) {
        if (dup2(fds[i], WORKER_SOCKET_FD + (int)i) < 0)
            session_end("cannot take its guest's descriptors. Raise the limit on open files.");
        close(fds[i]);
    }
}

char **wait_for_guest(void)
{
    /* On failure, take only a guest that is already on its way, and whose hello will be told why.
     */
    struct error unused;
    if (!backend_load(session.backend_name, &unused))
        shutdown(WORKER_SOCKET_FD, SHUT_RD);

    static struct handover handover;
    union handover_control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&handover, sizeof handover},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(WORKER_SOCKET_FD, &message, 0)) != sizeof handover)
        session_end(NULL);
    if (message.msg_flags & MSG_CTRUNC || control.header.cmsg_type != SCM_RIGHTS)
        session_end("its guest's descriptors did not arrive. Raise the limit on open files.");
    prctl(PR_SET_NAME, "vgpu-worker");
    place_descriptors(&control);

    static char *words[MOST_HANDED_WORDS];
    for (size_t i = 0; i < MOST_HANDED_WORDS; i++)
        words[i] = handover.words[i];
    return words;
}
