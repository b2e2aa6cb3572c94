/*
 * The Poisson distributions that kernels draw from. NVIDIA's cuRAND keeps host pointers in them,
 * where a kernel could read or change them. So they are made here, in the program's own memory.
 */
#include <cuda.h>
#include <curand.h>
/* After cuRAND's own header. */
#include <curand_discrete.h>
#include <stdlib.h>
#include <string.h>

#include "api/curand/poisson.h"
#include "api/curand/rules.h"
#include "forwarders.h"
#include "guest/curand/registry.h"
#include "guest/extension.h"

/* One allocation. The aliases follow the bounds. */
struct image {
    struct curandDiscreteDistribution_st distribution;
    struct curandDistributionM2Shift_st shift;
    struct curandHistogramM2_st histogram;
    double bounds[];
};

static struct registry distributions;

/* By Newton's method, for a number from 1 up to a million, as there is no libm. */
static double square_root(double number)
{
    long double root = number;
    for (int i = 0; i < 20; i++)
        root = (root + number / root) / 2;
    return (double)root;
}

static void lay_out(struct image *image, struct image *on_device, double lambda,
                    const struct poisson_table *table)
{
    if (!table->length) {
        image->distribution = (struct curandDiscreteDistribution_st){
            .method = CURAND_DISCRETE_GAUSS, .mean = lambda, .stddev = square_root(lambda)};
        return;
    }
    image->distribution.method = CURAND_M2;
    image->distribution.M2 = &on_device->shift;
    image->shift = (struct curandDistributionM2Shift_st){
        .histogram = &on_device->histogram, .shift = table->first, .length = table->length};
    image->histogram.V = on_device->bounds;
    image->histogram.K = (unsigned *)&on_device->bounds[table->length];
    memcpy(image->bounds, table->bounds, table->length * sizeof *table->bounds);
    memcpy(&image->bounds[table->length], table->aliases, table->length * sizeof *table->aliases);
}

static CUresult upload(double lambda, const struct poisson_table *table, CUdeviceptr *address)
{
    size_t size =
        sizeof(struct image) + table->length * (sizeof *table->bounds + sizeof *table->aliases);
    struct image *image = calloc(1, size);
    CUresult result = image ? cuMemAlloc(address, size) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS) {
        lay_out(image, (struct image *)*address, lambda, table);
        result = cuMemcpyHtoD(*address, image, size);
        if (result == CUDA_SUCCESS && !registry_add(&distributions, (void *)*address))
            result = CUDA_ERROR_OUT_OF_MEMORY;
        if (result != CUDA_SUCCESS)
            cuMemFree(*address);
    }
    free(image);
    return result;
}

curandStatus_t bare_curandCreatePoissonDistribution(double lambda,
                                                    curandDiscreteDistribution_t *distribution)
{
    uint64_t context;
    if (!distribution)
        return CURAND_STATUS_NOT_INITIALIZED;
    if (!is_valid_lambda(lambda))
        return CURAND_STATUS_OUT_OF_RANGE;
    if (extension()->need_context(&context) != CUDA_SUCCESS)
        return CURAND_STATUS_INITIALIZATION_FAILED;
    struct poisson_table *table = calloc(1, sizeof *table);
    if (!table)
        return CURAND_STATUS_ALLOCATION_FAILED;
    if (lambda < NORMAL_POISSON_LAMBDA)
        poisson_square(table, lambda);
    CUdeviceptr address;
    CUresult result = upload(lambda, table, &address);
    free(table);
    if (result != CUDA_SUCCESS)
        return extension()->fault() ? CURAND_STATUS_PREEXISTING_FAILURE
                                    : CURAND_STATUS_ALLOCATION_FAILED;
    *distribution = (curandDiscreteDistribution_t)address;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t bare_curandDestroyDistribution(curandDiscreteDistribution_t distribution)
{
    if (!registry_remove(&distributions, distribution))
        return CURAND_STATUS_NOT_INITIALIZED;
    return cuMemFree((CUdeviceptr)distribution) ? CURAND_STATUS_INTERNAL_ERROR
                                                : CURAND_STATUS_SUCCESS;
}
