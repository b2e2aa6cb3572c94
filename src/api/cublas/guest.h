/* What the conditions in this folder ask of the guest's library. */
#pragma once

#include <cublas_v2.h>
#include <stdbool.h>

/* Of the handle's device, or 0 if it is no handle. */
int multiprocessors_of(cublasHandle_t handle);

/* False too if it is no handle. */
bool has_device_scalars(cublasHandle_t handle);
