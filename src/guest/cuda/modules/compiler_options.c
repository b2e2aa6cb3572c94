#include "guest/cuda/modules/compiler_options.h"

#include <stdio.h>

enum {
    OPTION_COUNT = 36, /* in CUDA 13.2, whose driver a host may have */
    WARP_THREADS = 32,
    MOST_BLOCK_THREADS = 1024
};

static void **find(struct compiler_options options, CUjit_option name)
{
    void **value = NULL;
    for (unsigned i = 0; i < options.count; i++)
        if (options.names[i] == name)
            value = &options.values[i];
    return value;
}

static unsigned number(void *const *value)
{
    return value ? (uintptr_t)*value : 0;
}

static bool log_is_valid(struct compiler_options options, CUjit_option buffer_name,
                         CUjit_option size_name)
{
    void **buffer = find(options, buffer_name), **size = find(options, size_name);
    return buffer ? *buffer && size : !size;
}

static bool option_is_valid(CUjit_option name, unsigned value)
{
    if (name == CU_JIT_MAX_REGISTERS)
        return value;
    if (name == CU_JIT_CACHE_MODE)
        return value <= CU_JIT_CACHE_OPTION_CA;
    return (unsigned)name < OPTION_COUNT;
}

CUresult compiler_options_read(struct compiler_options options, struct tuning *tuning)
{
    if (options.count && (!options.names || !options.values))
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < options.count; i++)
        if (!option_is_valid(options.names[i], number(&options.values[i])))
            return CUDA_ERROR_INVALID_VALUE;
    if (!log_is_valid(options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) ||
        !log_is_valid(options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < TUNING_OPTION_COUNT; i++)
        tuning->values[i] = number(find(options, TUNING_OPTIONS[i]));
    return CUDA_SUCCESS;
}

/* The size option holds the buffer's capacity on the way in, and the text's length afterwards. */
static void fill_log(struct compiler_options options, CUjit_option buffer_name,
                     CUjit_option size_name, const char *text)
{
    void **buffer = find(options, buffer_name), **size = find(options, size_name);
    if (!buffer || !number(size))
        return;
    snprintf(*buffer, number(size), "%s", text);
    *size = (void *)strlen(*buffer);
}

void compiler_options_answer(struct compiler_options options, float milliseconds,
                             const char *errors)
{
    fill_log(options, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    fill_log(options, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, errors);
    void **elapsed = find(options, CU_JIT_WALL_TIME);
    if (elapsed)
        memcpy(elapsed, &milliseconds, sizeof milliseconds);
    void **threads = find(options, CU_JIT_THREADS_PER_BLOCK);
    if (threads)
        *threads = (void *)min_u64(align_up(number(threads), WARP_THREADS), MOST_BLOCK_THREADS);
}
