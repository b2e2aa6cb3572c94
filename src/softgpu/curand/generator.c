/* Generators and their calls. A call moves the cursor at once, and leaves the state to its work. */
#include <inttypes.h>
#include <stdlib.h>

#include "softgpu/curand/distributions.h"
#include "softgpu/curand/sobol_tables.h"
#include "softgpu/driver/core/variant.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/capture.h"
#include "softgpu/driver/order/stream.h"

/* Shared by a generator and its work, which may outlast it. */
struct sequences {
    const struct engine *engine;
    struct device *device; /* which it is charged to; NULL on the host */
    unsigned references;
    pthread_mutex_t running; /* graphs may run a generator's work side by side */
    bool has_started;
    _Alignas(uint64_t) uint8_t state[];
};

struct generator {
    struct options options;
    struct cursor cursor;
    bool must_start;
    CUstream stream;
    struct command *latest;
    struct stream *latest_stream; /* only to compare */
    struct sequences *sequences;
};

struct generation {
    struct command command;
    struct sequences *sequences;
    struct draw draw;
    bool starts;
    uint64_t address;
    struct poisson_table table[]; /* one, for a Poisson distribution */
};

static void release_sequences(struct sequences *sequences)
{
    if (--sequences->references)
        return;
    if (sequences->device)
        device_refund(sequences->device, sequences->engine->state_size);
    free(sequences);
}

static void dispose_generator(void *object)
{
    struct generator *generator = object;
    command_release(generator->latest);
    release_sequences(generator->sequences);
    free(generator);
}

static const struct handle_kind generator_kind = {.dispose = dispose_generator};

static const struct engine *engine_for(curandRngType_t type)
{
    switch (type) {
    case CURAND_RNG_PSEUDO_XORWOW:
        return &xorwow_engine;
    case CURAND_RNG_PSEUDO_MRG32K3A:
        return &mrg32k3a_engine;
    case CURAND_RNG_PSEUDO_MTGP32:
        return &mtgp32_engine;
    case CURAND_RNG_PSEUDO_MT19937:
        return &mt19937_engine;
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
        return &philox_engine;
    default:
        return is_quasi(type) ? &sobol_engine : NULL;
    }
}

static curandStatus_t create(curandGenerator_t *handle, curandRngType_t type, bool on_host)
{
    const struct engine *engine = engine_for(type);
    struct context *context = NULL;
    if (!handle)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (!engine)
        return CURAND_STATUS_TYPE_ERROR;
    if (is_quasi(type) && !sobol_tables)
        return sobol_refuse();
    if (!on_host && context_current(&context))
        return CURAND_STATUS_INITIALIZATION_FAILED;

    struct generator *generator = malloc(sizeof *generator);
    struct sequences *sequences = malloc(sizeof *sequences + engine->state_size);
    if (!generator || !sequences ||
        (context && device_charge(context->device, engine->state_size))) {
        free(generator);
        free(sequences);
        return CURAND_STATUS_ALLOCATION_FAILED;
    }
    *sequences = (struct sequences){.engine = engine,
                                    .device = context ? context->device : NULL,
                                    .references = 1,
                                    .running = PTHREAD_MUTEX_INITIALIZER};
    /* NVIDIA's MTGP32 is ready as it is made. Here, its first work starts it. */
    *generator = (struct generator){.options = default_options(type),
                                    .must_start = type != CURAND_RNG_PSEUDO_MTGP32,
                                    .sequences = sequences};
    *handle = handle_open(&generator_kind, NULL, generator);
    return *handle ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
}

static curandStatus_t unlock(curandStatus_t status)
{
    driver_unlock(CUDA_SUCCESS);
    return status;
}

curandStatus_t curandCreateGenerator(curandGenerator_t *handle, curandRngType_t type)
{
    driver_lock();
    return unlock(create(handle, without_default(type), false));
}

curandStatus_t curandCreateGeneratorHost(curandGenerator_t *handle, curandRngType_t type)
{
    driver_lock();
    return unlock(create(handle, without_default(type), true));
}

static struct generator *lock_generator(curandGenerator_t handle)
{
    driver_lock();
    return handle_find(&generator_kind, NULL, handle);
}

curandStatus_t curandDestroyGenerator(curandGenerator_t handle)
{
    if (!lock_generator(handle))
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    handle_close(handle);
    return unlock(CURAND_STATUS_SUCCESS);
}

curandStatus_t curandSetStream(curandGenerator_t handle, cudaStream_t stream)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    generator->stream = stream;
    return unlock(CURAND_STATUS_SUCCESS);
}

/* A new seed or ordering starts the sequences again. The same one changes nothing. */
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t handle, unsigned long long seed)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    curandStatus_t status = check_seed(generator->options.type);
    if (!status) {
        generator->must_start |= seed != generator->options.seed;
        generator->options.seed = seed;
    }
    return unlock(status);
}

curandStatus_t curandSetGeneratorOrdering(curandGenerator_t handle, curandOrdering_t ordering)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    curandStatus_t status =
        check_ordering(generator->options.type, !generator->sequences->device, ordering);
    if (!status) {
        generator->must_start |= ordering != generator->options.ordering;
        generator->options.ordering = ordering;
    }
    return unlock(status);
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t handle, unsigned long long offset)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    curandStatus_t status = check_offset(generator->options.type);
    if (!status) {
        generator->must_start = true;
        generator->cursor = (struct cursor){.offset = offset};
    }
    return unlock(status);
}

curandStatus_t curandSetQuasiRandomGeneratorDimensions(curandGenerator_t handle, unsigned count)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    curandStatus_t status = check_dimensions(generator->options.type, count);
    if (!status)
        generator->options.dimensions = count;
    return unlock(status);
}

/* Runs without the lock. */
static void produce(const struct generation *generation, uint8_t *values)
{
    struct sequences *sequences = generation->sequences;
    const struct engine *engine = sequences->engine;
    const struct draw *draw = &generation->draw;
    pthread_mutex_lock(&sequences->running);
    if (engine->start_state && (generation->starts || !sequences->has_started))
        engine->start_state(sequences->state, &draw->options, draw->cursor.offset);
    sequences->has_started = true;
    if (draw->count)
        engine->fill(sequences->state, draw, values);
    pthread_mutex_unlock(&sequences->running);
}

static uint8_t *reach_output(const struct generation *generation, struct context *context)
{
    size_t size = value_size(generation->draw.distribution);
    if (generation->address % size == 0)
        return memory_access(context, context->device, "a cuRAND generator", generation->address,
                             pitched_extent(size, generation->draw.count, size), true);
    struct error error;
    fail(&error, "cuRAND's output at 0x%" PRIx64 " is not aligned to %zu bytes",
         generation->address, size);
    context_fault(context, CUDA_ERROR_MISALIGNED_ADDRESS, &error);
    return NULL;
}

static void run_generation(const struct command *command, struct context *context)
{
    const struct generation *generation = (const struct generation *)command;
    uint8_t *values = generation->draw.count ? reach_output(generation, context) : NULL;
    if (values || !generation->draw.count)
        produce(generation, values);
}

static void dispose_generation(struct command *command)
{
    release_sequences(((struct generation *)command)->sequences);
}

static struct generation *plan(const struct generator *generator, struct draw draw, void *output)
{
    bool is_poisson = draw.distribution == POISSON;
    struct generation *generation =
        command_create(COMMAND_KERNEL, sizeof *generation + is_poisson * sizeof *generation->table,
                       run_generation);
    if (!generation)
        return NULL;
    generation->command.dispose = dispose_generation;
    generation->sequences = generator->sequences;
    generation->sequences->references++;
    generation->starts = generator->must_start;
    generation->address = (uintptr_t)output;
    draw.options = generator->options;
    draw.cursor = generator->cursor;
    if (generation->starts && generation->sequences->engine->start_cursor)
        generation->sequences->engine->start_cursor(&draw.cursor);
    if (is_poisson)
        poisson_prepare(&draw, generation->table);
    generation->draw = draw;
    return generation;
}

/* A generator's work keeps its order across streams, where a GPU's would race for the state. */
static CUresult submit(struct generator *generator, struct command *command)
{
    struct stream *stream;
    CUresult result = stream_find(generator->stream, &stream);
    if (result)
        return result;
    /* NVIDIA's cuRAND waits for the device as it seeds. */
    if (stream->capture && generator->must_start && !is_quasi(generator->options.type))
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "a cuRAND generator was seeded. Call curandGenerateSeeds first");
    if (stream->capture)
        return stream_submit(stream, command_retain(command));
    if (generator->latest && !generator->latest->done && stream != generator->latest_stream)
        result = stream_follow(stream, generator->latest);
    if (!result)
        result = stream_submit(stream, command_retain(command));
    if (result)
        return result;
    command_release(generator->latest);
    generator->latest = command_retain(command);
    generator->latest_stream = stream;
    return CUDA_SUCCESS;
}

/* May give up the lock meanwhile. As with NVIDIA's, a generator takes one call at a time. */
static curandStatus_t perform(struct generator *generator, struct draw draw, void *output)
{
    struct generation *generation = plan(generator, draw, output);
    if (!generation)
        return CURAND_STATUS_ALLOCATION_FAILED;
    CUresult result = CUDA_SUCCESS;
    if (generator->sequences->device) {
        result = submit(generator, &generation->command);
    } else if (variant.does_work) {
        driver_unlock(CUDA_SUCCESS);
        produce(generation, output);
        driver_lock();
    }
    if (!result) {
        generator->must_start = false;
        generator->cursor = generation->draw.cursor;
        if (generator->sequences->engine->advance)
            generator->sequences->engine->advance(&generator->cursor, &generation->draw);
    }
    command_release(&generation->command);
    return result ? CURAND_STATUS_LAUNCH_FAILURE : CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGenerateSeeds(curandGenerator_t handle)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    generator->must_start = true;
    return unlock(perform(generator, (struct draw){.distribution = BITS_32}, NULL));
}

static curandStatus_t generate(curandGenerator_t handle, enum distribution distribution,
                               void *output, size_t count, double mean, double deviation)
{
    struct generator *generator = lock_generator(handle);
    if (!generator)
        return unlock(CURAND_STATUS_NOT_INITIALIZED);
    curandStatus_t status = check_generation(&generator->options, distribution, count, mean);
    if (status || !count)
        return unlock(status);
    struct draw draw = {
        .distribution = distribution, .count = count, .mean = mean, .deviation = deviation};
    return unlock(perform(generator, draw, output));
}

curandStatus_t curandGenerate(curandGenerator_t handle, unsigned *output, size_t count)
{
    return generate(handle, BITS_32, output, count, 0, 0);
}

curandStatus_t curandGenerateLongLong(curandGenerator_t handle, unsigned long long *output,
                                      size_t count)
{
    return generate(handle, BITS_64, output, count, 0, 0);
}

curandStatus_t curandGenerateUniform(curandGenerator_t handle, float *output, size_t count)
{
    return generate(handle, UNIFORM_FLOAT, output, count, 0, 0);
}

curandStatus_t curandGenerateUniformDouble(curandGenerator_t handle, double *output, size_t count)
{
    return generate(handle, UNIFORM_DOUBLE, output, count, 0, 0);
}

curandStatus_t curandGenerateNormal(curandGenerator_t handle, float *output, size_t count,
                                    float mean, float deviation)
{
    return generate(handle, NORMAL_FLOAT, output, count, mean, deviation);
}

curandStatus_t curandGenerateNormalDouble(curandGenerator_t handle, double *output, size_t count,
                                          double mean, double deviation)
{
    return generate(handle, NORMAL_DOUBLE, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormal(curandGenerator_t handle, float *output, size_t count,
                                       float mean, float deviation)
{
    return generate(handle, LOG_NORMAL_FLOAT, output, count, mean, deviation);
}

curandStatus_t curandGenerateLogNormalDouble(curandGenerator_t handle, double *output, size_t count,
                                             double mean, double deviation)
{
    return generate(handle, LOG_NORMAL_DOUBLE, output, count, mean, deviation);
}

curandStatus_t curandGeneratePoisson(curandGenerator_t handle, unsigned *output, size_t count,
                                     double lambda)
{
    return generate(handle, POISSON, output, count, lambda, 0);
}
