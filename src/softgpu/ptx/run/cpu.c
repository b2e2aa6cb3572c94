#include "softgpu/ptx/run/cpu.h"

#include <pthread.h>

#define TABLES(cpu)                                                                        \
    (handler *const *const[])                                                              \
    {                                                                                      \
        control_handlers, memory_handlers, lane_handlers, service_handlers, held_handlers, \
            path_handlers, VECTOR_HANDLERS(cpu), NULL                                      \
    }

static struct cpu baseline, avx2 = {.window_lanes = 4}, avx512 = {.window_lanes = 8};

static void merge_tables(struct cpu *cpu, handler *const *const *tables)
{
    for (; *tables; tables++)
        for (unsigned code = 0; code < OP_COUNT; code++)
            if ((*tables)[code])
                cpu->handlers[code] = (*tables)[code];
}

static void describe_cpus(void)
{
    merge_tables(&baseline, TABLES(baseline));
    merge_tables(&avx2, TABLES(avx2));
    merge_tables(&avx512, TABLES(avx512));
}

/* Every CPU with these has F16C too. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512vnni");
}

const struct cpu *choose_cpu(unsigned options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_cpus);
    if ((options & PTX_BASELINE_CPU) || !has_avx2())
        return &baseline;
    return (options & PTX_NO_AVX512) || !has_avx512() ? &avx2 : &avx512;
}
