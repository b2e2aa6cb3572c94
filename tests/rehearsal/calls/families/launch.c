/* Launches, and the attributes of kernels. */
#include "shapes.h"
#include "streams.h"

static CUlaunchAttribute *launch_attribute(void)
{
    CUlaunchAttribute *attribute = scratch(sizeof *attribute);
    attribute->id = value(GOOD(CU_LAUNCH_ATTRIBUTE_IGNORE, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                               CU_LAUNCH_ATTRIBUTE_PRIORITY),
                          BAD(1000));
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        attribute->value.cooperative = said(below(2));
    return or_null(attribute);
}

static CUlaunchConfig *driver_config(void)
{
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    CUstream in = stream();
    return GIVEN(CUlaunchConfig, g.x, g.y, g.z, b.x, b.y, b.z, shared, in, launch_attribute(), 1);
}

static cudaLaunchConfig_t *runtime_config(void)
{
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    CUstream in = stream();
    return GIVEN(cudaLaunchConfig_t, g, b, shared, in, (void *)launch_attribute(), 1);
}

/* The cooperative grids here are small enough for any device. */
#define SHAPE                                                                              \
    grid_size(0), grid_size(1), grid_size(2), block_size(0), block_size(1), block_size(2), \
        shared_size()

static int set_attribute;

static int attribute_to_set(void)
{
    return set_attribute = value(GOOD(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
                                 BAD(CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_MAX));
}

static int attribute_value(void)
{
    return set_attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
               ? value(GOOD(0, 1000, 48 * KIB, 64 * KIB), BAD(-2, MIB))
               : value(GOOD(-1, 0, 50, 100), BAD(-2, 101));
}

static void show_attributes(void *data)
{
    const struct cudaFuncAttributes *a = data;
    say("%d %d %d %zu", a->maxThreadsPerBlock, a->maxDynamicSharedSizeBytes,
        a->preferredShmemCarveout, a->sharedSizeBytes);
    say("~%d,%d,%d,%zu,%zu", a->numRegs, a->ptxVersion, a->binaryVersion, a->constSizeBytes,
        a->localSizeBytes);
}

#define ATTRIBUTE between(0, CU_FUNC_ATTRIBUTE_MAX - 1, BAD(-1, 100))
#define PARAMETER between(0, 3, BAD(WRAPPING_SIZE))
#define CACHE_CONFIG between(0, 3, BAD(4, -1))
#define THREADS value(GOOD(1, 32, 256, 1024), BAD(0, -1, 2048))
#define OCCUPANCY OUT_BY_MODEL(int)

CALL(OFTEN, cuLaunchKernel, function(), SHAPE, stream(), kernel_arguments(), NULL);
CALL(USUAL, cuLaunchCooperativeKernel, function(), SHAPE, stream(), kernel_arguments());
CALL(USUAL, cuLaunchKernelEx, driver_config(), function(), kernel_arguments(), NULL);
CALL(OFTEN, cudaLaunchKernel, kernel(), grid(), block(), kernel_arguments(), shared_size(),
     stream());
CALL(USUAL, cudaLaunchCooperativeKernel, kernel(), grid(), block(), kernel_arguments(),
     shared_size(), stream());
CALL(USUAL, cudaLaunchKernelExC, runtime_config(), kernel(), kernel_arguments());

CALL(RARE, cudaGetFuncBySymbol, found(FUNCTION, 0), kernel());
CALL(USUAL, cuFuncGetAttribute, OUT_BY_MODEL(int), ATTRIBUTE, handle(FUNCTION));
CALL(RARE, cuKernelGetAttribute, OUT_BY_MODEL(int), ATTRIBUTE, handle(KERNEL_HANDLE), device());
CALL(RARE, cudaFuncGetAttributes, output_for(show_attributes, sizeof(struct cudaFuncAttributes)),
     kernel());
CALL(RARE, cuFuncSetAttribute, handle(FUNCTION), attribute_to_set(), attribute_value());
CALL(RARE, cuKernelSetAttribute, attribute_to_set(), attribute_value(), handle(KERNEL_HANDLE),
     device());
CALL(RARE, cudaFuncSetAttribute, kernel(), attribute_to_set(), attribute_value());
CALL(RARE, cuFuncSetCacheConfig, handle(FUNCTION), CACHE_CONFIG);
CALL(RARE, cudaFuncSetCacheConfig, kernel(), CACHE_CONFIG);
CALL(RARE, cuFuncGetParamInfo, handle(FUNCTION), PARAMETER, OUT(size_t), OUT(size_t));
CALL(RARE, cuKernelGetParamInfo, handle(KERNEL_HANDLE), PARAMETER, OUT(size_t), OUT(size_t));

CALL(RARE, cuOccupancyMaxActiveBlocksPerMultiprocessor, OCCUPANCY, function(), THREADS,
     shared_size());
CALL(RARE, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, OCCUPANCY, function(), THREADS,
     shared_size(), flags(1));
CALL(RARE, cudaOccupancyMaxActiveBlocksPerMultiprocessor, OCCUPANCY, kernel(), THREADS,
     shared_size());
CALL(RARE, cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, OCCUPANCY, kernel(), THREADS,
     shared_size(), flags(1));
CALL(RARE, cuOccupancyMaxPotentialBlockSize, OCCUPANCY, OCCUPANCY, function(), NULL, shared_size(),
     THREADS);
CALL(RARE, cuOccupancyMaxPotentialBlockSizeWithFlags, OCCUPANCY, OCCUPANCY, function(), NULL,
     shared_size(), THREADS, flags(1));
