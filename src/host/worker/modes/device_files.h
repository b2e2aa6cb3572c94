/* Finds which of the files in /dev are a device's own, for the sandboxes of later workers. */
#pragma once

#include "host/gpus.h"
#include "host/worker/driver/backend.h"

/* Fills in whether it is a MIG device, and the numbers of its files. */
bool device_files_find(CUdevice device, struct host_gpu *gpu, struct error *error);
