/* The calls that generate. The device's are queued, and the host's values come back in pieces. */
#include <stdlib.h>
#include <string.h>

#include "forwarders.h"
#include "guest/curand/generator.h"
#include "guest/curand/pieces.h"
#include "guest/extension.h"

static bool meets_a_capture(cudaStream_t stream)
{
    CUstreamCaptureStatus capture;
    return cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) ||
           cuStreamIsCapturing(stream, &capture) || capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

static bool must_seed(const struct generator *generator)
{
    const struct random_request *request = &generator->request;
    /* An MTGP32 generator is made with its default seed in place. */
    return !is_quasi(request->options.type) &&
           (request->has_new_options || request->has_new_offset ||
            (!generator->has_run && request->options.type != CURAND_RNG_PSEUDO_MTGP32));
}

static curandStatus_t failure(void)
{
    return extension()->fault() ? CURAND_STATUS_PREEXISTING_FAILURE : CURAND_STATUS_LAUNCH_FAILURE;
}

static curandStatus_t run_on_device(struct generator *generator, enum distribution distribution,
                                    void *output, size_t count)
{
    const struct random_request *request = &generator->request;
    /* A default stream is that of the thread's context, and a new thread has none yet. */
    uint64_t context;
    if (extension()->need_context(&context) != CUDA_SUCCESS)
        return failure();
    bool takes_table = needs_table(request->options.type, distribution, request->mean) &&
                       request->mean != generator->table_lambda;
    bool may_be_refused = takes_table && meets_a_capture(generator->stream);
    /*
     * NVIDIA's cuRAND waits for the whole device to seed, or to free a table. Waiting here first
     * leaves the worker free for the program's other threads.
     */
    bool waits = !count || must_seed(generator) ||
                 (takes_table && generator->table_lambda && !may_be_refused);
    if (waits && cuCtxSynchronize_v2(generator->context) != CUDA_SUCCESS)
        return failure();
    if (takes_table)
        generator->table_lambda = request->mean;
    return forward_device_generator_run(generator->on_device, request, distribution, output, count,
                                        generator->stream, may_be_refused);
}

static curandStatus_t fetch_piece(const struct generator *generator, enum distribution distribution,
                                  void *output, size_t count)
{
    size_t size = count * value_size(distribution);
    pieces_await_room(size);
    curandStatus_t status = forward_host_generator_run(generator->host_number, &generator->request,
                                                       distribution, output, count);
    pieces_give_back_room(size);
    return status;
}

/* Each dimension's values lie together, so a piece of the points has a run for every dimension. */
static curandStatus_t run_on_host(curandGenerator_t handle, struct generator *generator,
                                  enum distribution distribution, uint8_t *output, size_t count)
{
    struct random_request *request = &generator->request;
    size_t size = value_size(distribution), dimensions = request->options.dimensions;
    size_t points = count / dimensions, most = RANDOM_PIECE / size / dimensions;
    if (points <= most)
        return fetch_piece(generator, distribution, output, count);
    uint8_t *piece = malloc(RANDOM_PIECE);
    curandStatus_t status = piece ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
    for (size_t done = 0; done < points && !status; done += most) {
        size_t length = min_u64(most, points - done);
        status = fetch_piece(generator, distribution, piece, length * dimensions);
        for (size_t i = 0; i < dimensions && !status; i++)
            memcpy(output + (i * points + done) * size, piece + i * length * size, length * size);
        if (!status)
            generator_has_run(handle, generator);
        request->has_new_options = request->has_new_offset = false;
    }
    free(piece);
    return status;
}

static curandStatus_t run(curandGenerator_t handle, struct generator *generator,
                          enum distribution distribution, void *output, size_t count)
{
    curandStatus_t status = generator->on_device
                                ? run_on_device(generator, distribution, output, count)
                                : run_on_host(handle, generator, distribution, output, count);
    if (!status)
        generator_has_run(handle, generator);
    return status;
}

curandStatus_t bare_curandGenerateSeeds(curandGenerator_t handle)
{
    struct generator generator;
    if (!generator_read(handle, &generator))
        return CURAND_STATUS_NOT_INITIALIZED;
    /* Nothing is stored, but a call with no output at all would wait for the host's status. */
    uint32_t nothing;
    return run(handle, &generator, BITS_32, &nothing, 0);
}

static curandStatus_t generate(curandGenerator_t handle, enum distribution distribution,
                               void *output, size_t count, double mean, double deviation)
{
    struct generator generator;
    if (!generator_read(handle, &generator))
        return CURAND_STATUS_NOT_INITIALIZED;
    curandStatus_t status = check_generation(&generator.request.options, distribution, count, mean);
    if (status || !count)
        return status;
    if ((!output && !generator.on_device) || count > PTRDIFF_MAX / value_size(distribution))
        return CURAND_STATUS_OUT_OF_RANGE;
    generator.request.mean = mean;
    generator.request.deviation = deviation;
    return run(handle, &generator, distribution, output, count);
}

curandStatus_t bare_curandGenerate(curandGenerator_t handle, unsigned *output, size_t count)
{
    return generate(handle, BITS_32, output, count, 0, 0);
}

curandStatus_t bare_curandGenerateLongLong(curandGenerator_t handle, unsigned long long *output,
                                           size_t count)
{
    return generate(handle, BITS_64, output, count, 0, 0);
}

curandStatus_t bare_curandGenerateUniform(curandGenerator_t handle, float *output, size_t count)
{
    return generate(handle, UNIFORM_FLOAT, output, count, 0, 0);
}

curandStatus_t bare_curandGenerateUniformDouble(curandGenerator_t handle, double *output,
                                                size_t count)
{
    return generate(handle, UNIFORM_DOUBLE, output, count, 0, 0);
}

curandStatus_t bare_curandGenerateNormal(curandGenerator_t handle, float *output, size_t count,
                                         float mean, float deviation)
{
    return generate(handle, NORMAL_FLOAT, output, count, mean, deviation);
}

curandStatus_t bare_curandGenerateNormalDouble(curandGenerator_t handle, double *output,
                                               size_t count, double mean, double deviation)
{
    return generate(handle, NORMAL_DOUBLE, output, count, mean, deviation);
}

curandStatus_t bare_curandGenerateLogNormal(curandGenerator_t handle, float *output, size_t count,
                                            float mean, float deviation)
{
    return generate(handle, LOG_NORMAL_FLOAT, output, count, mean, deviation);
}

curandStatus_t bare_curandGenerateLogNormalDouble(curandGenerator_t handle, double *output,
                                                  size_t count, double mean, double deviation)
{
    return generate(handle, LOG_NORMAL_DOUBLE, output, count, mean, deviation);
}

curandStatus_t bare_curandGeneratePoisson(curandGenerator_t handle, unsigned *output, size_t count,
                                          double lambda)
{
    return generate(handle, POISSON, output, count, lambda, 0);
}
