/*
 * Speaks of code in the program that cannot work on vgpu: NVIDIA's libraries that it does not
 * carry, and NVIDIA's own copies of those that it does. Each gets one line, whatever it tries.
 */
#pragma once

#include <stdbool.h>

enum foreign_need {
    NEEDS_RUNTIME_TABLE, /* so it holds NVIDIA's runtime */
    NEEDS_OTHER_TABLE,
    NEEDS_PRIVATE_FUNCTION,
};

/* The address lies in whatever has the need. With NULL, that is the caller of vgpu's library. */
void foreign_report_need(const void *address, enum foreign_need need);

/* Names a function that is not supported, or else the library of NVIDIA's that has called it. */
void foreign_report_call(const char *function);
