/* vgpud's hold on its state folder: the lock that keeps a second one out, and the admin socket. */
#pragma once

#include "host/tenants/state.h"

/* Creates the folder and its database if need be. The lock lasts until the process ends. */
bool admin_lock(const struct state *state, struct error *error);

/*
 * Call it before the tenants are read, so that no change goes unnoticed. From time to time it then
 * restores a deleted socket, and follows a change that nobody announced, as by a killed command.
 */
bool admin_listen(struct error *error);

void admin_close(void);
