/* The calls that ask about the host's cuDNN itself. */
#pragma once

#include <cudnn.h>

struct dnn_versions {
    uint64_t library, runtime, newest_device;
};

struct dnn_error {
    char text[1024];
};

cudnnStatus_t dnn_get_versions(struct dnn_versions *versions);

/* Why the library last refused a call of this program's. Asking clears it. */
cudnnStatus_t dnn_take_error(struct dnn_error *error);
