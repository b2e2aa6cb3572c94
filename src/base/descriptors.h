/* Lets a server answer its callers, if only to refuse them, when it is short of descriptors. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

/* For a server's start: raises its limit as far as it may, and sets one descriptor aside. */
void descriptors_prepare(void);

/* How many may go to callers that have not spoken yet: "most", unless the limit is low. */
size_t descriptors_for_waiting(size_t most);

/* As accept4, with the descriptor that was set aside if there is no other. For one thread. */
int descriptors_accept(int listener, struct sockaddr *name, socklen_t *size, int flags);
