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

#ifdef __CUDACC__
}
#endif
