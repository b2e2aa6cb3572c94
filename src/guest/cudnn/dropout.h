/* Dropout descriptors live in the guest. Their generators' states are the program's, on the device.
 */
#pragma once

#include <cudnn.h>

struct dropout {
    float rate;
    void *states; /* NULL until it is given some */
    size_t states_size;
};

/* NULL for anything but a live one. */
const struct dropout *dropout_of(cudnnDropoutDescriptor_t handle);
