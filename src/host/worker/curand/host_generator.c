/* Generators for the host. They run in jobs, and are charged as host memory. */
#include <pthread.h>
#include <stdlib.h>

#include "generated/api/curand/host.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/curand/generator.h"
#include "host/worker/libraries/jobs.h"

enum {
    MOST_HOST_GENERATORS = 65536
};

struct host_generator {
    struct generator generator;
    struct charge charge;
    bool is_taken;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given_back = PTHREAD_COND_INITIALIZER;
static struct host_generator *generators[MOST_HOST_GENERATORS];

static bool enter(struct host_generator *generator, uint32_t *number)
{
    pthread_mutex_lock(&lock);
    for (*number = 0; *number < MOST_HOST_GENERATORS && generators[*number];)
        ++*number;
    if (*number < MOST_HOST_GENERATORS)
        generators[*number] = generator;
    pthread_mutex_unlock(&lock);
    return *number < MOST_HOST_GENERATORS;
}

/* For this thread alone, as cuRAND has no lock of its own. NULL if the number is nobody's. */
static struct host_generator *take(uint32_t number)
{
    if (number >= MOST_HOST_GENERATORS)
        return NULL;
    pthread_mutex_lock(&lock);
    while (generators[number] && generators[number]->is_taken)
        pthread_cond_wait(&given_back, &lock);
    struct host_generator *generator = generators[number];
    if (generator)
        generator->is_taken = true;
    pthread_mutex_unlock(&lock);
    return generator;
}

static void give_back(uint32_t number, bool is_kept)
{
    pthread_mutex_lock(&lock);
    generators[number]->is_taken = false;
    if (!is_kept)
        generators[number] = NULL;
    pthread_cond_broadcast(&given_back);
    pthread_mutex_unlock(&lock);
}

static void dispose(struct host_generator *generator)
{
    if (generator->generator.library)
        host_curand.curandDestroyGenerator(generator->generator.library);
    charge_force(&generator->charge, 0);
    free(generator);
}

curandStatus_t host_generator_create(uint32_t *number, curandRngType_t type)
{
    if (!is_known_type(type))
        return CURAND_STATUS_TYPE_ERROR;
    struct host_generator *generator = calloc(1, sizeof *generator);
    if (!generator)
        return CURAND_STATUS_ALLOCATION_FAILED;
    generator->generator = (struct generator){.options = default_options(type), .is_on_host = true};
    curandGenerator_t library;
    curandStatus_t status = charge_set(library_job_call(), &generator->charge, generator_size(type))
                                ? CURAND_STATUS_ALLOCATION_FAILED
                                : host_curand.curandCreateGeneratorHost(&library, type);
    if (!status) {
        generator->generator.library = library;
        if (!enter(generator, number))
            status = CURAND_STATUS_ALLOCATION_FAILED;
    }
    if (status)
        dispose(generator);
    return status;
}

curandStatus_t host_generator_destroy(uint32_t number)
{
    struct host_generator *generator = take(number);
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;
    give_back(number, false);
    dispose(generator);
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t host_generator_run(uint32_t number, const struct random_request *request,
                                  enum distribution distribution, void *output, size_t count)
{
    struct host_generator *generator = take(number);
    if (!generator)
        return CURAND_STATUS_NOT_INITIALIZED;
    curandStatus_t status = generator_set_options(&generator->generator, request);
    if (!status)
        status = generator_run(&generator->generator, request, distribution, output, count);
    give_back(number, true);
    return status;
}
