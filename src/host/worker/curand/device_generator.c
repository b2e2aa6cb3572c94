/* Generators for the device. Each is charged at once for what cuRAND will take at its first use. */
#include <stdlib.h>

#include "generated/api/curand/host.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/context.h"
#include "host/worker/curand/generator.h"
#include "host/worker/libraries/jobs.h"

/* For a Poisson table, as a driver maps small allocations 2 MiB at a time. */
#define ROOM_FOR_A_TABLE (8 * MIB)

struct device_generator {
    struct generator generator;
    CUdevice device;
    cudaStream_t stream;
    double table_lambda; /* of the Poisson table that cuRAND has, or 0 */
};

curandStatus_t device_generator_create(device_generator_t *made, curandRngType_t type)
{
    if (!is_known_type(type))
        return CURAND_STATUS_TYPE_ERROR;
    struct device_generator *generator = calloc(1, sizeof *generator);
    struct call *call = library_job_call();
    CUdevice device = call->context->device;
    if (!generator || overhead_admit(call, device, generator_size(type)) != CUDA_SUCCESS) {
        free(generator);
        return CURAND_STATUS_ALLOCATION_FAILED;
    }
    generator->generator.options = default_options(type);
    generator->device = device;
    curandStatus_t status = host_curand.curandCreateGenerator(&generator->generator.library, type);
    if (status) {
        overhead_withdraw(device, generator_size(type));
        free(generator);
        return status;
    }
    *made = generator;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t device_generator_destroy(device_generator_t generator)
{
    curandStatus_t status = host_curand.curandDestroyGenerator(generator->generator.library);
    overhead_withdraw(generator->device, generator_size(generator->generator.options.type));
    free(generator);
    return status;
}

/* NVIDIA's cuRAND frees its table twice if it cannot allocate it, or upload it by the legacy
 * stream. */
static bool can_take_a_table(void)
{
    CUstreamCaptureStatus capture;
    size_t available, total;
    return backend.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) == CUDA_SUCCESS &&
           backend.cuMemGetInfo_v2(&available, &total) == CUDA_SUCCESS &&
           available >= ROOM_FOR_A_TABLE;
}

curandStatus_t device_generator_run(device_generator_t generator,
                                    const struct random_request *request,
                                    enum distribution distribution, void *output, size_t count,
                                    cudaStream_t stream, int may_be_refused)
{
    (void)may_be_refused;
    /* First, as the guest sends them only once. */
    curandStatus_t status = generator_set_options(&generator->generator, request);
    if (!status && stream != generator->stream)
        status = host_curand.curandSetStream(generator->generator.library, stream);
    if (status)
        return status;
    generator->stream = stream;

    bool takes_table = count && request->mean != generator->table_lambda &&
                       needs_table(generator->generator.options.type, distribution, request->mean);
    if (takes_table && !can_take_a_table())
        return CURAND_STATUS_ALLOCATION_FAILED;
    status = generator_run(&generator->generator, request, distribution, output, count);
    if (takes_table)
        generator->table_lambda = status ? 0 : request->mean;
    return status;
}
