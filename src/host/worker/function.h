/* Kernels, and their launches. */
#pragma once

#include "host/worker/module.h"

void functions_destroy(struct module *module);
