/*
 * What the guest asks of the worker. A generator's options stay in the guest, and travel with the
 * next call that generates.
 */
#pragma once

#include "api/curand/rules.h"

/* Of values or of a table, in one call. It has room for a point of any number of dimensions. */
#define RANDOM_PIECE (896 * KIB)

struct random_request {
    struct options options; /* the worker knows the type already */
    uint64_t offset;
    double mean, deviation; /* a Poisson distribution's mean is its lambda */
    /* Since the last request: whether an option has had another value, and an offset been set. */
    uint32_t has_new_options, has_new_offset;
};

enum random_table {
    VECTORS_32,
    SCRAMBLED_VECTORS_32,
    VECTORS_64,
    SCRAMBLED_VECTORS_64,
    CONSTANTS_32,
    CONSTANTS_64,
    TABLE_COUNT,
};

static inline size_t table_size(enum random_table table)
{
    size_t row = table <= SCRAMBLED_VECTORS_32   ? sizeof(curandDirectionVectors32_t)
                 : table <= SCRAMBLED_VECTORS_64 ? sizeof(curandDirectionVectors64_t)
                 : table == CONSTANTS_32         ? sizeof(uint32_t)
                                                 : sizeof(uint64_t);
    return MOST_DIMENSIONS * row;
}

/* With a count of 0, the two calls that generate stand for curandGenerateSeeds. */

typedef struct device_generator *device_generator_t;

curandStatus_t device_generator_create(device_generator_t *generator, curandRngType_t type);
curandStatus_t device_generator_destroy(device_generator_t generator);
curandStatus_t device_generator_run(device_generator_t generator,
                                    const struct random_request *request,
                                    enum distribution distribution, void *output, size_t count,
                                    cudaStream_t stream, int may_be_refused);

/* One for the host belongs to no context, and outlives a reset, so it goes by a number. */
curandStatus_t host_generator_create(uint32_t *number, curandRngType_t type);
curandStatus_t host_generator_destroy(uint32_t number);
curandStatus_t host_generator_run(uint32_t number, const struct random_request *request,
                                  enum distribution distribution, void *output, size_t count);

curandStatus_t random_table_read(enum random_table table, size_t start, void *bytes, size_t size);
