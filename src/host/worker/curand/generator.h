/* What generators for the device and for the host have in common. */
#pragma once

#include "api/curand/calls.h"

struct generator {
    curandGenerator_t library;
    struct options options;
    bool is_on_host;
};

/* About what NVIDIA's cuRAND takes for one of a known type, much of it only at the first use. */
uint64_t generator_size(curandRngType_t type);

curandStatus_t generator_set_options(struct generator *generator,
                                     const struct random_request *request);

/* The output is the device's or the host's, as the generator is, and has been checked. */
curandStatus_t generator_run(const struct generator *generator,
                             const struct random_request *request, enum distribution distribution,
                             void *output, size_t count);
