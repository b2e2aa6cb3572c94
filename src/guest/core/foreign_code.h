/*
 * Speaks of code in the program that cannot work on vgpu: NVIDIA's libraries that it does not
 * carry, and NVIDIA's own copies of those that it does. Each gets one line, whatever it tries.
 */
#pragma once

#include <stdbool.h>

/* The table's id lies in whatever asks for it, unless it is on the stack. */
void foreign_report_table(const void *id, bool is_the_runtimes);

void foreign_report_private_call(void);

/* Something has looked inside a handle. It is too late to tell what, but from what is loaded. */
void foreign_report_reader(void);

/* Names a function that is not supported, or else the library of NVIDIA's that has called it. */
void foreign_report_call(const char *function);
