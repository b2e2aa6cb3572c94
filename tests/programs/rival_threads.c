/* Threads that want the same thing at the same time, as its argument names. Prints one number. */
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define MUST(call) require((call) == 0, #call)

enum {
    THREADS = 6,
    ROUNDS = 60,
};

static CUcontext context;
static pthread_barrier_t start;
static size_t share;
static atomic_uint failures;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s failed\n", what);
    _exit(1);
}

static void run_all(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    MUST(pthread_barrier_init(&start, NULL, THREADS));
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, work, NULL));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static size_t free_memory(void)
{
    size_t size;
    MUST(cuMemGetInfo(&size, NULL));
    return size;
}

static void *retain_and_release(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        CUcontext primary;
        pthread_barrier_wait(&start);
        MUST(cuDevicePrimaryCtxRetain(&primary, 0));
        MUST(cuCtxSetCurrent(primary));
        /* A thread that has nothing to do releases it before the others have woken. */
        for (int calls = 0; calls < gettid() % 2 * 2; calls++)
            failures += cuCtxGetLimit(&(size_t){0}, CU_LIMIT_STACK_SIZE) != CUDA_SUCCESS;
        MUST(cuDevicePrimaryCtxRelease(0));
    }
    return unused;
}

static unsigned share_primary_context(void)
{
    run_all(retain_and_release);
    return failures;
}

static void *allocate_and_free(void *unused)
{
    MUST(cuCtxSetCurrent(context));
    for (int i = 0; i < ROUNDS; i++) {
        CUdeviceptr address = 0;
        failures += cuMemAlloc(&address, share) != CUDA_SUCCESS;
        MUST(cuMemFree(address));
    }
    return unused;
}

static unsigned share_all_memory(void)
{
    MUST(cuCtxCreate(&context, NULL, 0, 0));
    share = free_memory() / THREADS;
    run_all(allocate_and_free);
    return failures;
}

static void *allocate_a_little(void *unused)
{
    MUST(cuCtxSetCurrent(context));
    pthread_barrier_wait(&start);
    MUST(cuMemAlloc(&(CUdeviceptr){0}, KIB));
    return unused;
}

/* Returns the mebibytes that they take. */
static unsigned share_a_slab(void)
{
    MUST(cuCtxCreate(&context, NULL, 0, 0));
    size_t before = free_memory();
    /* After a second, a worker under a quota measures its memory before it makes a slab. */
    usleep(1100 * 1000);
    run_all(allocate_a_little);
    return (before - free_memory()) / MIB;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        unsigned (*run)(void);
    } cases[] = {
        {"primary-context", share_primary_context},
        {"all-memory", share_all_memory},
        {"slab", share_a_slab},
    };
    MUST(cuInit(0));
    for (size_t i = 0; argc == 2 && i < COUNT_OF(cases); i++)
        if (!strcmp(argv[1], cases[i].name))
            return printf("%u\n", cases[i].run()) < 0;
    return 2;
}
