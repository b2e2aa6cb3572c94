/* At vgpud's start, tries each thing that a driver loads late or that a sandbox could deny it. */
#pragma once

#include "host/launch.h"

enum probe_status probe_backend(const char *name, struct probe_report *report);
