/* A vgpud or agent for one command. It owns the process, and the folder that holds its socket. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct private_server {
    pid_t pid;
    char folder[80];
    char address[100];
    char device[512]; /* its name */
};

/* Each returns once it listens. If the server has itself said why it cannot, the error is empty. */
bool private_daemon_start(struct private_server *server, const char *backend, struct error *error);
bool private_agent_start(struct private_server *server, const char *host, const char *key_file,
                         struct error *error);

void private_server_stop(struct private_server *server);
