#include "guest/curand/generator.h"

#include <stdlib.h>

#include "forwarders.h"
#include "guest/curand/registry.h"

static struct registry generators;

/* Takes the lock, even if it finds none. */
static struct generator *lock_generator(curandGenerator_t handle)
{
    registry_lock();
    return registry_has(&generators, handle) ? (struct generator *)handle : NULL;
}

static curandStatus_t unlock(curandStatus_t status)
{
    registry_unlock();
    return status;
}

bool generator_read(curandGenerator_t handle, struct generator *copy)
{
    const struct generator *generator = lock_generator(handle);
    if (generator)
        *copy = *generator;
    registry_unlock();
    return generator != NULL;
}

void generator_has_run(curandGenerator_t handle, const struct generator *copy)
{
    struct generator *generator = lock_generator(handle);
    if (generator) {
        generator->has_run = true;
        generator->table_lambda = copy->table_lambda;
        generator->request.has_new_options = generator->request.has_new_offset = false;
    }
    registry_unlock();
}

static curandStatus_t destroy(struct generator *generator)
{
    curandStatus_t status = generator->on_device
                                ? forward_device_generator_destroy(generator->on_device)
                                : forward_host_generator_destroy(generator->host_number);
    free(generator);
    /* A reset has ended it already. */
    return status == CURAND_STATUS_NOT_INITIALIZED ? CURAND_STATUS_SUCCESS : status;
}

static curandStatus_t create(curandGenerator_t *handle, curandRngType_t type, bool on_host)
{
    if (!handle)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (!is_known_type(type))
        return CURAND_STATUS_TYPE_ERROR;
    struct generator *generator = calloc(1, sizeof *generator);
    if (!generator)
        return CURAND_STATUS_ALLOCATION_FAILED;
    generator->request.options = default_options(type);
    curandStatus_t status = on_host ? forward_host_generator_create(&generator->host_number, type)
                                    : forward_device_generator_create(&generator->on_device, type);
    if (status) {
        free(generator);
        return status;
    }
    cuCtxGetCurrent(&generator->context);
    if (!registry_add(&generators, generator)) {
        destroy(generator);
        return CURAND_STATUS_ALLOCATION_FAILED;
    }
    *handle = (curandGenerator_t)generator;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t bare_curandCreateGenerator(curandGenerator_t *handle, curandRngType_t type)
{
    return create(handle, without_default(type), false);
}

curandStatus_t bare_curandCreateGeneratorHost(curandGenerator_t *handle, curandRngType_t type)
{
    return create(handle, without_default(type), true);
}

curandStatus_t bare_curandDestroyGenerator(curandGenerator_t handle)
{
    return registry_remove(&generators, handle) ? destroy((struct generator *)handle)
                                                : CURAND_STATUS_NOT_INITIALIZED;
}

curandStatus_t bare_curandSetStream(curandGenerator_t handle, cudaStream_t stream)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    generator->stream = stream;
    return unlock(CURAND_STATUS_SUCCESS);
}

curandStatus_t bare_curandSetPseudoRandomGeneratorSeed(curandGenerator_t handle,
                                                       unsigned long long seed)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    struct random_request *request = &generator->request;
    curandStatus_t status = check_seed(request->options.type);
    if (!status) {
        request->has_new_options |= seed != request->options.seed;
        request->options.seed = seed;
    }
    return unlock(status);
}

curandStatus_t bare_curandSetGeneratorOrdering(curandGenerator_t handle, curandOrdering_t ordering)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    struct random_request *request = &generator->request;
    curandStatus_t status = check_ordering(request->options.type, !generator->on_device, ordering);
    if (!status) {
        request->has_new_options |= ordering != request->options.ordering;
        request->options.ordering = ordering;
    }
    return unlock(status);
}

curandStatus_t bare_curandSetQuasiRandomGeneratorDimensions(curandGenerator_t handle,
                                                            unsigned dimensions)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    struct random_request *request = &generator->request;
    curandStatus_t status = check_dimensions(request->options.type, dimensions);
    if (!status) {
        request->has_new_options |= dimensions != request->options.dimensions;
        request->options.dimensions = dimensions;
    }
    return unlock(status);
}

curandStatus_t bare_curandSetGeneratorOffset(curandGenerator_t handle, unsigned long long offset)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    struct random_request *request = &generator->request;
    curandStatus_t status = check_offset(request->options.type);
    if (!status) {
        request->has_new_offset = true;
        request->offset = offset;
    }
    return unlock(status);
}
