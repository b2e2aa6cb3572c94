/*
 * Has the kernel tell the guest when vgpud dies, however violently, so that a vgpud that is only
 * silent can be waited for. It is the way of robust futexes: when a thread ends, the kernel marks
 * each word on the thread's list that holds the thread's id.
 *
 * It takes the calling thread's list from the C library, so that thread can use no robust mutex.
 */
#pragma once

#include "base/error.h"

struct death_notice;

/* For the word at LIFE_SIGN_OFFSET in this file, in which the caller keeps its thread's id. */
struct death_notice *death_notice_arrange(int fd, struct error *error);

/* Accepts NULL. */
void death_notice_cancel(struct death_notice *notice);
