/* The version, limits and meanings that both sides of the protocol rely on. */
#pragma once

#include <cuda.h>

#include "base/util.h"

enum {
    PROTOCOL_VERSION = 2,

    MOST_DEVICES = 64,
    MOST_PROCESSES = 1024,
    MOST_HANDLES = 1 << 20,
    MOST_PARAMETER_BYTES = 32764, /* CUDA's own limit */
    MOST_PARAMETERS = 4096,
    LONGEST_SYMBOL = 64 * 1024,
    DEEPEST_PTX_NESTING = 64,
    DIGEST_SIZE = 64, /* BLAKE2b-512 */
};

/* The most bytes that one message carries, and so the size of the pieces of a long copy. */
#define LARGEST_PIECE MIB
/* NVIDIA's driver takes a pageable upload of up to this size without waiting for the stream. */
#define LARGEST_SMALL_UPLOAD (64 * KIB)
#define LARGEST_IMAGE GIB
/* So many images can be on their way at once. Only the first slot takes the largest. */
#define IMAGE_SLOTS 16
static inline uint64_t image_slot_size(unsigned slot)
{
    return slot ? 16 * MIB : LARGEST_IMAGE;
}
/* Of all the modules that one process is loading at a time, unpacked. */
#define MOST_LOADING (2 * GIB)
/* A smaller one is sent sooner than it is asked for. */
#define SMALLEST_CACHED_IMAGE (32 * KIB)

/*
 * A guest's pinned memory that is not shared lies from here up to the window that it asked for. The
 * worker keeps that empty, so a kernel that is given such an address faults, and finds nothing
 * else.
 */
static inline uint64_t private_pins_start(uint64_t arena, uint64_t window)
{
    return window > arena ? arena + (window - arena) / 2 : window;
}

/* Where one argument lies among a kernel's parameter bytes. */
struct parameter {
    uint32_t offset, size;
};

/* One node of a captured graph. The cluster's size is a kernel's, as the driver gives it. */
struct node_facts {
    uint32_t type, cluster[3];
    int32_t cooperative, priority;
};

#define MOST_NODES_AT_ONCE 4096

/* In NVML's units: percent, degrees Celsius and milliwatts. */
enum device_metric {
    METRIC_GPU_UTILISATION,
    METRIC_MEMORY_UTILISATION,
    METRIC_TEMPERATURE,
    METRIC_POWER,
    METRIC_POWER_LIMIT,
    METRIC_FAN_SPEED,
    METRIC_BRAND, /* an nvmlBrandType_t */
};

struct device_process {
    uint64_t pid, memory;
};

enum recall_outcome {
    RECALL_NO_CACHE,
    RECALL_MISS,
    RECALL_HIT,
};

/* What a guest gets once its worker is gone. */
#define STATUS_DISCONNECTED CUDA_ERROR_DEVICE_UNAVAILABLE

/* Whether CUDA returns this error from every later call of the process. */
static inline bool status_is_fatal(CUresult status)
{
    switch (status) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
        return true;
    default:
        return false;
    }
}

/* The options of the driver's compiler that show in a kernel's attributes. */
#define TUNING_OPTIONS                                                                             \
    ((const CUjit_option[]){CU_JIT_MAX_REGISTERS, CU_JIT_THREADS_PER_BLOCK, CU_JIT_MIN_CTA_PER_SM, \
                            CU_JIT_MAX_THREADS_PER_BLOCK, CU_JIT_OVERRIDE_DIRECTIVE_VALUES,        \
                            CU_JIT_CACHE_MODE})
#define TUNING_OPTION_COUNT COUNT_OF(TUNING_OPTIONS)
