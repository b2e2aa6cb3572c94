/* Kernels, and their launches. */
#pragma once

#include "host/worker/cuda/modules/module.h"

void functions_destroy(struct module *module);
