/* Makes the host library's dropout descriptor, over states that have been confined. */
#pragma once

#include <cudnn.h>

/* The states may be NULL. Destroy what it has made, even if it fails. */
cudnnStatus_t dropout_make(cudnnHandle_t handle, float rate, void *states, size_t states_size,
                           cudnnDropoutDescriptor_t *made);

/* Takes NULL too. */
void dropout_destroy(cudnnDropoutDescriptor_t made);
