/* Threads that are cancelled, interrupted or many, as its argument names. Prints one line. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>
#include <pthread.h>
#include <seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/util.h"

#define MUST(call) require((call) == 0, #call)

enum {
    COPY_SIZE = 3 << 20,
    SYNCS = 20,
    SETTLING_MICROSECONDS = 100000,
};

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n"
    ".global .b8 nothing[2] = {10, 0};\n"
    ".entry count(.param .u64 p) { .reg .b64 a; .reg .b32 v;\n"
    "ld.param.u64 a, [p]; atom.global.add.u32 v, [a], 1; ret; }\n"
    ".entry say() { .reg .b64 a; .param .b64 f; .param .b64 n; .param .b32 r;\n"
    "cvta.global.u64 a, nothing; st.param.b64 [f], a; st.param.b64 [n], 0;\n"
    "call (r), vprintf, (f, n); ret; }\n";

static CUcontext context;
static CUfunction count, say;
static CUdeviceptr counter, sink;
static CUstream held;
static char bytes[COPY_SIZE];
static sem_t ready, release;
static int cancel_type;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s failed\n", what);
    _exit(1);
}

static void start(void)
{
    CUmodule module;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&count, module, "count"));
    MUST(cuModuleGetFunction(&say, module, "say"));
    MUST(cuMemAlloc(&counter, sizeof(unsigned)));
    MUST(cuMemAlloc(&sink, COPY_SIZE));
    MUST(cuStreamCreate(&held, CU_STREAM_NON_BLOCKING));
}

static void count_and_sync(CUstream stream)
{
    MUST(cuLaunchKernel(count, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&counter}, NULL));
    MUST(cuStreamSynchronize(stream));
}

static unsigned counted(void)
{
    unsigned value;
    MUST(cuCtxSynchronize());
    MUST(cuMemcpyDtoH(&value, counter, sizeof value));
    return value;
}

static pthread_t spawn(void *(*function)(void *), size_t argument)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * KIB);
    pthread_t thread;
    MUST(pthread_create(&thread, &small, function, (void *)argument));
    return thread;
}

static void join_cancelled(pthread_t thread)
{
    void *result;
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED, "the cancellation");
}

static void doze(void *unused)
{
    (void)unused;
    usleep(1000);
}

static void make_call(size_t kind)
{
    CUmodule module;
    CUdeviceptr memory;
    nvmlDevice_t device;
    nvmlMemory_t figures;
    switch (kind % 8) {
    case 0:
        MUST(cuLaunchHostFunc(CU_STREAM_PER_THREAD, doze, NULL));
        MUST(cuStreamSynchronize(CU_STREAM_PER_THREAD));
        return;
    case 1:
        MUST(cuMemcpyHtoD(sink, bytes, COPY_SIZE));
        return;
    case 2:
        MUST(cudaMemcpy(bytes, (void *)sink, COPY_SIZE, cudaMemcpyDeviceToHost));
        return;
    case 3:
        MUST(cuModuleLoadData(&module, ptx));
        MUST(cuModuleUnload(module));
        return;
    case 4:
        MUST(cuLaunchKernel(say, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        MUST(cudaDeviceSynchronize());
        return;
    case 5:
        MUST(nvmlInit());
        MUST(nvmlDeviceGetHandleByIndex(0, &device));
        MUST(nvmlDeviceGetMemoryInfo(device, &figures));
        return;
    case 6:
        MUST(cuMemAlloc(&memory, MIB));
        MUST(cuMemFree(memory));
        return;
    default:
        for (int i = 0; i < 100; i++)
            MUST(cuMemsetD8Async(sink, 0, 1, held));
        MUST(cuStreamSynchronize(held));
    }
}

static void *call_for_ever(void *kind)
{
    MUST(cuCtxSetCurrent(context));
    sem_post(&ready);
    pthread_setcanceltype(cancel_type, NULL);
    /* A request that is already waiting would be met at the call's first cancellation point. */
    if (cancel_type == PTHREAD_CANCEL_DEFERRED)
        pthread_cancel(pthread_self());
    for (;;) {
        make_call((size_t)kind);
        pthread_testcancel();
    }
    return NULL;
}

static void *connect_first(void *unused)
{
    pthread_cancel(pthread_self());
    MUST(cuInit(0));
    pthread_testcancel();
    return unused;
}

static unsigned cancel_in_every_call(void)
{
    join_cancelled(spawn(connect_first, 0));
    start();
    for (size_t round = 0; round < 32; round++) {
        pthread_t threads[] = {spawn(call_for_ever, round), spawn(call_for_ever, round + 3)};
        sem_wait(&ready);
        sem_wait(&ready);
        count_and_sync(held);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            pthread_cancel(threads[i]);
            join_cancelled(threads[i]);
        }
    }
    return counted();
}

static unsigned cancel_at_once(void)
{
    cancel_type = PTHREAD_CANCEL_ASYNCHRONOUS;
    return cancel_in_every_call();
}

static void end_thread(void *unused)
{
    pthread_exit(unused);
}

static void cancel_thread(void *unused)
{
    (void)unused;
    pthread_cancel(pthread_self());
}

static void doze_and_count(void *calls)
{
    doze(NULL);
    ++*(atomic_uint *)calls;
}

static unsigned end_host_functions(void)
{
    start();
    atomic_uint calls = 0;
    for (int i = 0; i < 4; i++) {
        MUST(cuLaunchHostFunc(held, i % 2 ? cancel_thread : end_thread, NULL));
        MUST(cuLaunchHostFunc(held, doze_and_count, &calls));
    }
    count_and_sync(held);
    return calls + counted();
}

static void ignore(int signal)
{
    (void)signal;
}

static unsigned interrupt_every_call(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    start();
    for (size_t round = 0; round < 32; round++) {
        make_call(round);
        count_and_sync(held);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return counted();
}

static void hold(void *unused)
{
    (void)unused;
    sem_wait(&release);
}

static void *wait_for_held(void *unused)
{
    MUST(cuCtxSetCurrent(context));
    sem_post(&ready);
    MUST(cuStreamSynchronize(held));
    return unused;
}

static _Atomic pid_t victim_id;
static atomic_bool is_cancelled;

static void *reset(void *unused)
{
    MUST(cuDevicePrimaryCtxReset(0));
    return unused;
}

static void *reset_once_cancelled(void *unused)
{
    pid_t id = gettid();
    pthread_setcanceltype(cancel_type, NULL);
    victim_id = id;
    while (!is_cancelled)
        continue;
    return reset(unused);
}

/* As if this thread were preempted in pthread_cancel, just before it sends glibc's signal. */
static void *cancel_with_no_signal(void *victim)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    MUST(seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(tgkill), 0));
    MUST(seccomp_load(filter));
    seccomp_release(filter);
    MUST(pthread_cancel((pthread_t)victim));
    is_cancelled = true;
    return NULL;
}

/* The signal comes while its victim's reset would be asleep, behind another thread's. */
static unsigned cancel_late(void)
{
    cancel_type = PTHREAD_CANCEL_ASYNCHRONOUS;
    start();
    MUST(cuLaunchHostFunc(held, hold, NULL));
    pthread_t first = spawn(reset, 0);
    usleep(SETTLING_MICROSECONDS);
    pthread_t victim = spawn(reset_once_cancelled, 0);
    while (!victim_id)
        doze(NULL);
    pthread_join(spawn(cancel_with_no_signal, victim), NULL);
    usleep(SETTLING_MICROSECONDS);
    MUST(tgkill(getpid(), victim_id, __SIGRTMIN));
    sem_post(&release);
    join_cancelled(victim);
    pthread_join(first, NULL);
    start();
    count_and_sync(held);
    return counted();
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

/* Returns how often the program's threads go to sleep, for each sync beside all that wait. */
static unsigned sync_beside_a_crowd(void)
{
    static pthread_t threads[5000];
    start();
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuLaunchHostFunc(held, hold, NULL));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = spawn(wait_for_held, 0);
        sem_wait(&ready);
    }
    count_and_sync(stream);
    long before = switches();
    for (int i = 1; i < SYNCS; i++)
        count_and_sync(stream);
    long during = switches() - before;
    sem_post(&release);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    require(counted() == SYNCS, "the count");
    return during / SYNCS;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        unsigned (*run)(void);
    } cases[] = {
        {"deferred", cancel_in_every_call},     {"asynchronous", cancel_at_once},
        {"host-functions", end_host_functions}, {"signals", interrupt_every_call},
        {"crowd", sync_beside_a_crowd},         {"late", cancel_late},
    };
    sem_init(&ready, 0, 0);
    sem_init(&release, 0, 0);
    for (size_t i = 0; argc == 2 && i < COUNT_OF(cases); i++)
        if (!strcmp(argv[1], cases[i].name))
            return printf("%u\n", cases[i].run()) < 0;
    return 2;
}
