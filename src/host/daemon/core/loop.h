/* vgpud's one event loop. Watches are embedded in their owners, who also own the descriptors. */
#pragma once

#include "base/error.h"
#include "host/daemon/core/timers.h"

struct watch {
    int fd;
    void (*ready)(struct watch *watch); /* when it is readable or closed */
};

bool loop_init(struct error *error);
bool loop_add(struct watch *watch, struct error *error);

/* From now on it is ready when it can be written to, instead. */
void loop_await_room(struct watch *watch);

/* Stops watching, and leaves the descriptor open. */
void loop_remove(struct watch *watch);

/* Stops watching, and closes the descriptor. */
void loop_close(struct watch *watch);

/* Sleeps until there is work. Serves one ready watch, which may free any other, then the timers. */
void loop_turn(void);
