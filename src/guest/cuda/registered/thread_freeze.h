/*
 * Runs a function while every thread of the program stands still, the caller included.
 *
 * A short-lived process that shares our memory stops the threads with ptrace, as a debugger would.
 * That takes no signal handler, stops threads that block signals, and lets a read(2) either finish
 * or start again. Protecting the pages instead would fail that read with EFAULT.
 */
#pragma once

#include "base/error.h"

/*
 * The function must take no lock, which a stopped thread may hold, and so must not allocate.
 * False, with a clause that gives the cause, if it was not run.
 */
bool freeze_and_run(void (*function)(void *), void *argument, struct error *error);

/*
 * For a handler that prepares a fork. The caller goes on, through other handlers and libc's locks,
 * and the program stands still only for the system call, with these two run on either side of it.
 * NULL, with the cause, if the caller cannot be traced.
 */
struct freeze *freeze_at_fork(void (*before)(bool is_frozen), void (*after)(void),
                              struct error *error);

/* The first is for the parent, and false if some thread ran on. The second is for the child. */
bool freeze_finish(struct freeze *freeze, struct error *error);
void freeze_forget(struct freeze *freeze);
