/* What each type of generator accepts, with the statuses of NVIDIA's cuRAND. */
#pragma once

#include <curand.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

enum {
    MOST_DIMENSIONS = 20000,
    LARGEST_LAMBDA = 400000,
    NORMAL_POISSON_LAMBDA = 2000,
};

/* One for each function that generates. */
enum distribution {
    BITS_32,
    BITS_64,
    UNIFORM_FLOAT,
    UNIFORM_DOUBLE,
    NORMAL_FLOAT,
    NORMAL_DOUBLE,
    LOG_NORMAL_FLOAT,
    LOG_NORMAL_DOUBLE,
    POISSON,
};

static inline size_t value_size(enum distribution distribution)
{
    bool is_wide = distribution == BITS_64 || distribution == UNIFORM_DOUBLE ||
                   distribution == NORMAL_DOUBLE || distribution == LOG_NORMAL_DOUBLE;
    return is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

static inline bool is_from_normal(enum distribution distribution)
{
    return distribution >= NORMAL_FLOAT && distribution <= LOG_NORMAL_DOUBLE;
}

static inline curandRngType_t without_default(curandRngType_t type)
{
    return type == CURAND_RNG_PSEUDO_DEFAULT  ? CURAND_RNG_PSEUDO_XORWOW
           : type == CURAND_RNG_QUASI_DEFAULT ? CURAND_RNG_QUASI_SOBOL32
                                              : type;
}

/* From here on, a type is never one of the two defaults. */

static inline bool is_quasi(curandRngType_t type)
{
    return type >= CURAND_RNG_QUASI_SOBOL32 && type <= CURAND_RNG_QUASI_SCRAMBLED_SOBOL64;
}

static inline bool has_64_bits(curandRngType_t type)
{
    return type == CURAND_RNG_QUASI_SOBOL64 || type == CURAND_RNG_QUASI_SCRAMBLED_SOBOL64;
}

static inline bool is_twister(curandRngType_t type)
{
    return type == CURAND_RNG_PSEUDO_MTGP32 || type == CURAND_RNG_PSEUDO_MT19937;
}

/* These make their normal values only in pairs. */
static inline bool makes_pairs(curandRngType_t type)
{
    return type == CURAND_RNG_PSEUDO_XORWOW || type == CURAND_RNG_PSEUDO_MRG32K3A;
}

static inline bool is_known_type(curandRngType_t type)
{
    return makes_pairs(type) || is_twister(type) || is_quasi(type) ||
           type == CURAND_RNG_PSEUDO_PHILOX4_32_10;
}

struct options {
    curandRngType_t type;
    curandOrdering_t ordering;
    uint64_t dimensions, seed;
};

static inline struct options default_options(curandRngType_t type)
{
    return (struct options){
        .type = type,
        .ordering = is_quasi(type) ? CURAND_ORDERING_QUASI_DEFAULT : CURAND_ORDERING_PSEUDO_DEFAULT,
        .dimensions = 1,
    };
}

static inline curandStatus_t check_seed(curandRngType_t type)
{
    return is_quasi(type) ? CURAND_STATUS_TYPE_ERROR : CURAND_STATUS_SUCCESS;
}

static inline curandStatus_t check_offset(curandRngType_t type)
{
    return is_twister(type) ? CURAND_STATUS_TYPE_ERROR : CURAND_STATUS_SUCCESS;
}

static inline bool takes_ordering(curandRngType_t type, bool on_host, curandOrdering_t ordering)
{
    switch (ordering) {
    case CURAND_ORDERING_PSEUDO_DEFAULT:
    case CURAND_ORDERING_PSEUDO_LEGACY:
        return !is_quasi(type);
    case CURAND_ORDERING_PSEUDO_BEST:
        return !is_quasi(type) && !(type == CURAND_RNG_PSEUDO_MT19937 && on_host);
    case CURAND_ORDERING_PSEUDO_SEEDED:
        return type == CURAND_RNG_PSEUDO_XORWOW;
    case CURAND_ORDERING_PSEUDO_DYNAMIC:
        return !is_quasi(type) && type != CURAND_RNG_PSEUDO_MT19937 && !on_host;
    case CURAND_ORDERING_QUASI_DEFAULT:
        return is_quasi(type);
    }
    return false;
}

static inline curandStatus_t check_ordering(curandRngType_t type, bool on_host,
                                            curandOrdering_t ordering)
{
    return takes_ordering(type, on_host, ordering) ? CURAND_STATUS_SUCCESS
                                                   : CURAND_STATUS_OUT_OF_RANGE;
}

static inline curandStatus_t check_dimensions(curandRngType_t type, unsigned dimensions)
{
    if (!is_quasi(type))
        return CURAND_STATUS_TYPE_ERROR;
    return dimensions && dimensions <= MOST_DIMENSIONS ? CURAND_STATUS_SUCCESS
                                                       : CURAND_STATUS_OUT_OF_RANGE;
}

static inline bool is_valid_lambda(double lambda)
{
    return lambda > 0 && lambda <= LARGEST_LAMBDA;
}

/* Poisson values come from a table, or for a large lambda by rounding normal ones. */
static inline bool needs_table(curandRngType_t type, enum distribution distribution, double lambda)
{
    bool has_long_tables =
        type == CURAND_RNG_PSEUDO_MTGP32 || (is_quasi(type) && !has_64_bits(type));
    return distribution == POISSON &&
           (has_long_tables ? lambda <= 8000 : lambda < NORMAL_POISSON_LAMBDA);
}

/* A call for no values succeeds, whatever else it says, and does nothing. */
static inline curandStatus_t check_generation(const struct options *options,
                                              enum distribution distribution, uint64_t count,
                                              double lambda)
{
    if (!count)
        return CURAND_STATUS_SUCCESS;
    if (distribution == (has_64_bits(options->type) ? BITS_32 : BITS_64))
        return CURAND_STATUS_TYPE_ERROR;
    if (distribution == POISSON && !is_valid_lambda(lambda))
        return CURAND_STATUS_OUT_OF_RANGE;
    bool is_paired = makes_pairs(options->type) && is_from_normal(distribution);
    return count % (is_paired ? 2 : options->dimensions) ? CURAND_STATUS_LENGTH_NOT_MULTIPLE
                                                         : CURAND_STATUS_SUCCESS;
}
