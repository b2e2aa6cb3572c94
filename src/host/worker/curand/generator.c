#include "host/worker/curand/generator.h"

#include "generated/api/curand/host.h"

uint64_t generator_size(curandRngType_t type)
{
    switch (type) {
    case CURAND_RNG_PSEUDO_MT19937:
        return 60 * MIB;
    case CURAND_RNG_PSEUDO_MRG32K3A:
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
        return 4352 * KIB;
    case CURAND_RNG_PSEUDO_MTGP32:
        return 1280 * KIB;
    default:
        return 384 * KIB;
    }
}

/* A seed starts the sequences again only if it differs, and the guest's may have changed back. */
static curandStatus_t set_pseudo_options(const struct generator *generator,
                                         const struct options *options)
{
    curandGenerator_t library = generator->library;
    curandStatus_t status =
        check_ordering(generator->options.type, generator->is_on_host, options->ordering);
    if (!status)
        status = host_curand.curandSetGeneratorOrdering(library, options->ordering);
    if (!status)
        status = host_curand.curandSetPseudoRandomGeneratorSeed(library, ~options->seed);
    return status ? status : host_curand.curandSetPseudoRandomGeneratorSeed(library, options->seed);
}

static curandStatus_t set_dimensions(struct generator *generator, unsigned dimensions)
{
    curandStatus_t status =
        host_curand.curandSetQuasiRandomGeneratorDimensions(generator->library, dimensions);
    if (!status)
        generator->options.dimensions = dimensions;
    return status;
}

static curandStatus_t generate(curandGenerator_t library, const struct random_request *request,
                               enum distribution distribution, void *output, size_t count)
{
    double mean = request->mean, deviation = request->deviation;
    switch (distribution) {
    case BITS_32:
        return host_curand.curandGenerate(library, output, count);
    case BITS_64:
        return host_curand.curandGenerateLongLong(library, output, count);
    case UNIFORM_FLOAT:
        return host_curand.curandGenerateUniform(library, output, count);
    case UNIFORM_DOUBLE:
        return host_curand.curandGenerateUniformDouble(library, output, count);
    case NORMAL_FLOAT:
        return host_curand.curandGenerateNormal(library, output, count, mean, deviation);
    case NORMAL_DOUBLE:
        return host_curand.curandGenerateNormalDouble(library, output, count, mean, deviation);
    case LOG_NORMAL_FLOAT:
        return host_curand.curandGenerateLogNormal(library, output, count, mean, deviation);
    case LOG_NORMAL_DOUBLE:
        return host_curand.curandGenerateLogNormalDouble(library, output, count, mean, deviation);
    case POISSON:
        return host_curand.curandGeneratePoisson(library, output, count, mean);
    }
    return CURAND_STATUS_TYPE_ERROR;
}

curandStatus_t generator_set_options(struct generator *generator,
                                     const struct random_request *request)
{
    curandStatus_t status = CURAND_STATUS_SUCCESS;
    if (request->has_new_options)
        status = is_quasi(generator->options.type)
                     ? set_dimensions(generator, request->options.dimensions)
                     : set_pseudo_options(generator, &request->options);
    if (!status && request->has_new_offset)
        status = host_curand.curandSetGeneratorOffset(generator->library, request->offset);
    return status;
}

curandStatus_t generator_run(const struct generator *generator,
                             const struct random_request *request, enum distribution distribution,
                             void *output, size_t count)
{
    if (!count)
        return host_curand.curandGenerateSeeds(generator->library);
    /* cuRAND itself would take a lambda that is no number. */
    curandStatus_t status =
        check_generation(&generator->options, distribution, count, request->mean);
    return status ? status : generate(generator->library, request, distribution, output, count);
}
