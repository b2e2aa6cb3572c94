/*
 * The one message by which vgpud gives a waiting worker what "serve" would have got at its start:
 * the arguments, and the descriptors from WORKER_SOCKET_FD on.
 */
#pragma once

#include <sys/socket.h>

enum {
    MOST_HANDED_WORDS = 8,
    MOST_HANDED_FDS = 8,
};

struct handover {
    char words[MOST_HANDED_WORDS][24];
};

union handover_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MOST_HANDED_FDS * sizeof(int))];
};
