/* Checks what one file asks of CUDA: its imports, a static runtime, and its device code. */
#pragma once

#include "cli/doctor/binary.h"
#include "cli/doctor/findings.h"

/* "worst" is WARNING for a library that the program may never call. True if the file uses CUDA. */
bool check_contents(const struct binary *binary, enum level worst);

/* Whether it has kernels that the device can run, but none built for its very architecture. */
bool has_only_older_code(const struct binary *binary);
