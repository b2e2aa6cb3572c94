/* Kernels that print. */
#pragma once

#include "kernels.h"

#ifdef __CUDACC__
extern "C" {
#endif

/* Prints "kernel NUMBER" as a line. */
KERNEL say(int number);

/* The same, and then fails an assertion. */
KERNEL say_and_fail(int number);

/* Prints the numbers from 0 up, each as a line of this many bytes. */
KERNEL count_aloud(int lines, int width);

#ifdef __CUDACC__
}
#endif
