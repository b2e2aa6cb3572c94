/* What cuDNN's parts share in the guest: descriptors' lives, and the reasons for refusals. */
#pragma once

#include <cudnn.h>

#include "guest/descriptor.h"

/*
 * Keeps the reason, a constant text, for this thread's cudnnGetLastErrorString. With NULL, that
 * asks the host. Gives the status.
 */
cudnnStatus_t dnn_refuse(cudnnStatus_t status, const char *reason);

/* For what NVIDIA's library does and vgpu does not. It names that to the user too. */
cudnnStatus_t dnn_unsupported(const char *what);

/* As each cudnnCreate...Descriptor, which is given the address of a handle. */
cudnnStatus_t dnn_descriptor_create(void *handle, uint64_t tag, size_t size);

/* Takes NULL too. */
cudnnStatus_t dnn_descriptor_destroy(void *handle, uint64_t tag);
