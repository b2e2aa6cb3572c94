/*
 * Stopping a thread makes a few calls fail, such as epoll_wait, where it starts the others again.
 * These go on too, though their timeouts can come late. One that has moved part of its bytes
 * through a pipe or socket returns that count, as after Ctrl-Z.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* Changes a stopped thread's registers so that its call goes on. False if there is no need. */
bool interruption_hide(pid_t thread, struct user_regs_struct *registers, uint64_t now);
