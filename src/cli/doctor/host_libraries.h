/* Finds out whether the host has the libraries that a program calls. A set has a bit for each. */
#pragma once

#include "cli/doctor/findings.h"

/* Those whose function this could be. */
unsigned host_libraries_of(const char *function);

/* Adds a finding for each that the host cannot serve, unless it has had one as grave. */
void check_host_libraries(unsigned set, const char *path, enum level level);

/* The part of that which loads vgpu's libraries, in a process of its own. */
void probe_host_libraries(void);
