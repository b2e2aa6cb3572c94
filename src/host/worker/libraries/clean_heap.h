/*
 * A library may upload a buffer that it has only partly filled, and the guest can read what is on
 * the device. So the worker exports its own malloc, which gives a library nothing but zeros.
 */
#pragma once

#include <stdbool.h>

/* While this is set, the thread's malloc clears what it returns. */
extern _Thread_local bool heap_is_cleaned;
