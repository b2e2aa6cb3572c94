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
