/* Connects to unix sockets, and listens on them. Callers own descriptors. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

/* Returns a socket whose connect, sends and receives all time out, or -1 with errno set. */
int unix_connect(const struct sockaddr_un *address, uint64_t timeout);

/*
 * Returns a non-blocking listening socket, or -1. Creates missing folders, and replaces a socket
 * file that nobody serves.
 */
int unix_listen(const struct sockaddr_un *address, struct error *error);

/* Tells a listener's socket file from whatever else takes its path. Zeros stand for no file. */
struct file_id {
    dev_t device;
    ino_t inode;
};

struct file_id file_id_at(const char *path);
bool file_is_at(struct file_id file, const char *path);
