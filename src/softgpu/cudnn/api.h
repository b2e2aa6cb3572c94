/* cuDNN's functions, declared as exports. It comes before any other header that has them. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

#include "base/util.h"

/* Logs why the device cannot do what NVIDIA's library can, and gives the status for that. */
cudnnStatus_t dnn_refuse(const char *format, ...) PRINTF_LIKE(1);

/* Defines cudnnCreateNAMEDescriptor and its opposite. A new one is all zeros. */
#define PLAIN_DESCRIPTOR(Name)                                                         \
    cudnnStatus_t cudnnCreate##Name##Descriptor(cudnn##Name##Descriptor_t *descriptor) \
    {                                                                                  \
        if (!descriptor)                                                               \
            return CUDNN_STATUS_BAD_PARAM;                                             \
        *descriptor = calloc(1, sizeof **descriptor);                                  \
        return *descriptor ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_ALLOC_FAILED;         \
    }                                                                                  \
    cudnnStatus_t cudnnDestroy##Name##Descriptor(cudnn##Name##Descriptor_t descriptor) \
    {                                                                                  \
        free(descriptor);                                                              \
        return CUDNN_STATUS_SUCCESS;                                                   \
    }
