/* A program's own memory, registered so that kernels reach it. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

enum {
    PAGE = 4096,
    PAGE_WORDS = PAGE / 4,
    SIZE = 128 * PAGE,
    ROUNDS = 20,
};

static bool can_map(void)
{
    return device_attribute(cudaDevAttrCanMapHostMemory);
}

static void *new_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Where the device maps nothing, the memory is registered for copies. */
static void register_mapped(void *memory, size_t size)
{
    assert_ok(cudaHostRegister(memory, size, can_map() ? cudaHostRegisterMapped : 0));
}

/* NULL where the device maps nothing. */
static uint32_t *device_address(void *memory)
{
    void *address = NULL;
    assert_fails(cudaHostGetDevicePointer(&address, memory, 0),
                 can_map() ? cudaSuccess : cudaErrorNotSupported);
    return address;
}

static void assert_shared(uint32_t *word)
{
    uint32_t *on_device = device_address(word);
    if (!on_device)
        return;
    *word = 40;
    launch_add(on_device, 2, 1, 1, stream);
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(*word, 40 + by_kernel(2));
    assert_ok(cudaMemcpy(words, on_device, 4, cudaMemcpyDefault));
    assert_int_equal(device_word(words), *word);
}

static void kernels_reach_memory_of_any_kind_and_alignment(void **state)
{
    (void)state;
    static uint32_t in_data[3 * PAGE_WORDS] = {1};
    uint32_t on_stack[3 * PAGE_WORDS], *on_heap = malloc(sizeof on_stack), *pages = new_pages(SIZE);
    uint32_t *const starts[] = {in_data, on_stack, on_heap, pages, pages + 1};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        for (size_t count = 3; count <= 3 * PAGE_WORDS; count *= 32) {
            uint32_t *start = starts[i];
            start[1] = 7;
            register_mapped(start, 4 * count);
            assert_shared(start);
            assert_shared(start + count - 1);
            start[count - 1] = 9;
            assert_ok(cudaHostUnregister(start));
            assert_int_equal(start[1], 7);
            assert_int_equal(start[count - 1], 9);
        }
    }
    free(on_heap);
    munmap(pages, SIZE);
}

static void registrations_on_one_page_come_and_go_in_any_order(void **state)
{
    (void)state;
    uint32_t *pages = new_pages(SIZE);
    uint32_t *low = pages + 8, *middle = low + 2 * PAGE_WORDS, *high = middle + 2 * PAGE_WORDS;
    register_mapped(low, 2 * PAGE);
    register_mapped(high, 8);
    register_mapped(middle, 2 * PAGE);
    uint32_t *const ends[] = {middle - 1, middle, high - 1, high};
    for (size_t i = 0; i < 4; i++)
        assert_shared(ends[i]);
    assert_ok(cudaHostUnregister(low));
    assert_ok(cudaHostUnregister(high));
    assert_shared(middle);
    assert_shared(high - 1);
    assert_ok(cudaHostUnregister(middle));
    munmap(pages, SIZE);
}

static void a_mapping_that_others_share_is_reached_or_refused_at_once(void **state)
{
    (void)state;
    uint32_t *pages = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint32_t *again = mremap(pages, 0, PAGE, MREMAP_MAYMOVE);
    if (cudaHostRegister(pages, PAGE, cudaHostRegisterMapped) == cudaSuccess) {
        assert_non_null(device_address(pages));
    } else {
        assert_int_equal(cudaGetLastError(), cudaErrorNotSupported);
        assert_ok(cudaHostRegister(pages, PAGE, 0));
    }
    *pages = 5;
    assert_int_equal(*again, 5);
    assert_ok(cudaHostUnregister(pages));
    munmap(again, PAGE);
    munmap(pages, PAGE);
}

static void its_attributes_give_the_device_address_of_plain_registered_memory(void **state)
{
    (void)state;
    uint32_t *pages = new_pages(PAGE);
    struct cudaPointerAttributes by_host, by_device;
    assert_ok(cudaHostRegister(pages, PAGE, 0));
    assert_ok(cudaPointerGetAttributes(&by_host, pages + 5));
    assert_ptr_equal(by_host.devicePointer, device_address(pages + 5));
    assert_ok(cudaPointerGetAttributes(&by_device, can_map() ? by_host.devicePointer : pages + 5));
    assert_ptr_equal(by_device.hostPointer, pages + 5);
    assert_ok(cudaHostUnregister(pages));
    munmap(pages, PAGE);
}

/* Counts in two places, and has the kernel write the count to a third. */
struct hammer {
    pthread_t thread;
    volatile uint64_t *inside, *beside, *by_read;
    atomic_bool stops;
    _Atomic uint64_t count;
    uint64_t lost_reads;
};

static void *run_hammer(void *argument)
{
    struct hammer *hammer = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    int ends[2];
    hammer->lost_reads = pipe(ends) != 0;
    while (!hammer->stops) {
        uint64_t count = ++hammer->count;
        ++*hammer->inside;
        ++*hammer->beside;
        hammer->lost_reads += write(ends[1], &count, 8) != 8 ||
                              read(ends[0], (void *)hammer->by_read, 8) != 8 ||
                              *hammer->by_read != count;
    }
    close(ends[0]);
    close(ends[1]);
    return NULL;
}

/* For a range that starts at the second word of the pages. */
static void start_hammer(struct hammer *hammer, uint64_t *pages)
{
    *hammer = (struct hammer){.beside = pages, .inside = pages + PAGE, .by_read = pages + 2 * PAGE};
    assert_ok(pthread_create(&hammer->thread, NULL, run_hammer, hammer));
    while (!hammer->count)
        usleep(100);
}

static void assert_nothing_lost(struct hammer *hammer)
{
    hammer->stops = true;
    pthread_join(hammer->thread, NULL);
    assert_int_equal(*hammer->inside, hammer->count);
    assert_int_equal(*hammer->beside, hammer->count);
    assert_int_equal(hammer->lost_reads, 0);
}

static void no_write_of_another_thread_is_lost(void **state)
{
    (void)state;
    uint64_t *pages = new_pages(SIZE);
    struct hammer hammer;
    start_hammer(&hammer, pages);
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2)
            register_mapped(pages + 1, SIZE / 2);
        else
            assert_ok(cudaHostRegister(pages + 1, SIZE / 2, 0));
        device_address(pages + 1);
        assert_ok(cudaHostUnregister(pages + 1));
    }
    assert_nothing_lost(&hammer);
    munmap(pages, SIZE);
}

static void no_write_is_lost_at_a_reset(void **state)
{
    (void)state;
    uint64_t *pages = new_pages(SIZE);
    struct hammer hammer;
    start_hammer(&hammer, pages);
    for (int round = 0; round < 2; round++) {
        register_mapped(pages + 1, SIZE / 2);
        assert_ok(cudaDeviceReset());
    }
    assert_nothing_lost(&hammer);
    munmap(pages, SIZE);
}

static int wake_up[2];

static void *wait_for_event(void *events)
{
    struct epoll_event wanted = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, wake_up[0], &wanted);
    *(int *)events = epoll_wait(set, &wanted, 1, -1);
    close(set);
    return NULL;
}

static void another_thread_sleeps_on(void **state)
{
    (void)state;
    void *pages = new_pages(PAGE);
    pthread_t sleeper;
    int events = 0;
    assert_ok(pipe(wake_up));
    assert_ok(pthread_create(&sleeper, NULL, wait_for_event, &events));
    stall(NULL);
    register_mapped(pages, PAGE);
    assert_ok(cudaHostUnregister(pages));
    assert_int_equal(write(wake_up[1], "", 1), 1);
    pthread_join(sleeper, NULL);
    assert_int_equal(events, 1);
    close(wake_up[0]);
    close(wake_up[1]);
    munmap(pages, PAGE);
}

enum {
    TIMEOUT_MS = 100
};

static atomic_int time_outs, wrong_waits;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void count_wait(bool has_timed_out, double *start)
{
    /* A socket's timeout is counted in the kernel's ticks. */
    wrong_waits += !has_timed_out || milliseconds() - *start < TIMEOUT_MS - 10;
    *start = milliseconds();
    time_outs++;
}

static void *wait_in_four_ways(void *unused)
{
    int set = epoll_create1(0), ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    struct timeval limit = {.tv_usec = TIMEOUT_MS * 1000};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    sigset_t none;
    sigemptyset(&none);
    struct epoll_event got;
    double start = milliseconds();
    for (int i = 0; i < 2; i++)
        count_wait(epoll_wait(set, &got, 1, TIMEOUT_MS) == 0, &start);
    count_wait(read(ends[0], &got, 1) < 0 && errno == EAGAIN, &start);
    struct timespec same = {.tv_nsec = limit.tv_usec * 1000};
    count_wait(sigtimedwait(&none, NULL, &same) < 0 && errno == EAGAIN, &start);
    close(set);
    close(ends[0]);
    close(ends[1]);
    return unused;
}

static void timeouts_of_another_thread_come_and_are_never_early(void **state)
{
    (void)state;
    void *pages = new_pages(PAGE);
    pthread_t waiter;
    assert_ok(pthread_create(&waiter, NULL, wait_in_four_ways, NULL));
    for (int round = 0; round < 2000 && time_outs < 4; round++) {
        register_mapped(pages, PAGE);
        assert_ok(cudaHostUnregister(pages));
        usleep(5000);
    }
    int meanwhile = time_outs;
    pthread_join(waiter, NULL);
    assert_int_equal(meanwhile, 4);
    assert_int_equal(wrong_waits, 0);
    munmap(pages, PAGE);
}

static int count_mappings_within(const void *memory, size_t size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    int count = 0;
    for (char line[4096], *rest; fgets(line, sizeof line, maps);)
        count += strtoull(line, &rest, 16) < (uintptr_t)memory + size &&
                 strtoull(rest + 1, NULL, 16) > (uintptr_t)memory;
    fclose(maps);
    return count;
}

static void a_mapping_is_whole_again_afterwards(void **state)
{
    (void)state;
    const int kinds[] = {0, MAP_NORESERVE, MAP_STACK};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        uint8_t *pages =
            mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | kinds[i], -1, 0);
        pages[0] = 1;
        for (size_t at = 24; at < SIZE / 2; at += 5 * PAGE) {
            register_mapped(pages + at, 3 * PAGE);
            pages[at] = 2;
            assert_ok(cudaHostUnregister(pages + at));
            assert_int_equal(pages[at], 2);
        }
        assert_int_equal(count_mappings_within(pages, SIZE), 1);
        munmap(pages, SIZE);
    }
}

static void asking_for_the_address_spoils_no_capture(void **state)
{
    (void)state;
    void *pages = new_pages(PAGE);
    assert_ok(cudaHostRegister(pages, PAGE, 0));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    device_address(pages);
    assert_ok(cudaGraphExecDestroy(finish_capture(stream)));
    assert_ok(cudaHostUnregister(pages));
    munmap(pages, PAGE);
}

static void asking_for_the_address_waits_for_no_work_and_misses_none(void **state)
{
    (void)state;
    uint32_t *pages = new_pages(PAGE);
    assert_ok(cudaHostRegister(pages, PAGE, 0));
    launch_add(words + 1, 1, 1, 1, stream);
    assert_ok(cudaMemsetAsync(words, 1, 4, stream));
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cudaMemcpyAsync(pages, words, 4, cudaMemcpyDeviceToHost, stream));
    uint32_t *on_device = device_address(pages);
    if (on_device)
        launch_add(on_device, 1, 1, 1, stream);
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(*pages, 0x01010101 + (on_device ? by_kernel(1) : 0));
    assert_ok(cudaHostUnregister(pages));
    munmap(pages, PAGE);
}

/* The child looks only once its parent has written something else. */
static void assert_child_has_a_copy(volatile uint32_t *word)
{
    int ends[2], status;
    char nothing;
    assert_ok(pipe(ends));
    *word = 20;
    pid_t child = fork();
    if (!child) {
        uint32_t seen = read(ends[0], &nothing, 1) == 1 ? *word : 0;
        *word = 99;
        _exit((int)seen);
    }
    *word = 30;
    assert_int_equal(write(ends[1], "", 1), 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, W_EXITCODE(20, 0));
    assert_int_equal(*word, 30);
    close(ends[0]);
    close(ends[1]);
}

static void a_forked_child_has_a_copy_and_its_parent_still_shares(void **state)
{
    (void)state;
    uint32_t on_stack[8], *on_heap = malloc(3 * PAGE);
    register_mapped(on_stack, sizeof on_stack);
    register_mapped(on_heap, 3 * PAGE);
    uint32_t *const places[] = {on_stack, on_heap, on_heap + PAGE_WORDS};
    for (size_t i = 0; i < 3; i++) {
        assert_child_has_a_copy(places[i]);
        assert_shared(places[i]);
    }
    assert_ok(cudaHostUnregister(on_stack));
    assert_ok(cudaHostUnregister(on_heap));
    assert_child_has_a_copy(on_heap);
    free(on_heap);
}

static int do_nothing(void)
{
    return 0;
}

static void no_write_is_lost_at_a_fork(void **state)
{
    (void)state;
    uint64_t *pages = new_pages(SIZE);
    struct hammer hammer;
    register_mapped(pages + 1, SIZE / 2);
    uint32_t *on_device = device_address(pages + 1);
    start_hammer(&hammer, pages);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; on_device && i < 10; i++)
            launch_add(on_device, 1, 1, 1, stream);
        assert_ok(in_child_process(do_nothing));
    }
    assert_ok(cudaStreamSynchronize(stream));
    assert_nothing_lost(&hammer);
    assert_int_equal(pages[1], on_device ? by_kernel(10 * ROUNDS) : 0);
    assert_ok(cudaHostUnregister(pages + 1));
    munmap(pages, SIZE);
}

static atomic_bool stops_forking;
static atomic_int forks, failed_forks;

static void *keep_forking(void *unused)
{
    for (int status = 0; !stops_forking; forks++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        failed_forks += waitpid(child, &status, 0) != child || status;
    }
    return unused;
}

/* The flag is polled, since a CUDA call could wait for the fork. */
static void what_kernels_write_is_seen_while_another_thread_forks(void **state)
{
    (void)state;
    volatile uint32_t *data = calloc(1, 4), *flag;
    assert_ok(cudaMallocHost((void **)&flag, 4));
    *flag = 0;
    register_mapped((void *)data, 4);
    uint32_t *on_device = device_address((void *)data), stale = 0;
    pthread_t forker;
    assert_ok(pthread_create(&forker, NULL, keep_forking, NULL));
    for (uint32_t round = 1; on_device && kernels_run() && forks < 300; round++) {
        launch_add(on_device, 1, 1, 1, stream);
        launch_add((uint32_t *)flag, 1, 1, 1, stream);
        while (*flag != round)
            usleep(20);
        stale += *data != round;
    }
    stops_forking = true;
    pthread_join(forker, NULL);
    assert_int_equal(stale, 0);
    assert_int_equal(failed_forks, 0);
    assert_ok(cudaHostUnregister((void *)data));
    assert_ok(cudaFreeHost((void *)flag));
    free((void *)data);
}

/* Another library, whose fork handlers are older than CUDA's. */
static struct {
    pthread_mutex_t lock;
    atomic_bool is_preparing;
    uint32_t *forks; /* if set, counted before the fork and again in the child */
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void prepare_library(void)
{
    library.is_preparing = true;
    pthread_mutex_lock(&library.lock);
    library.is_preparing = false;
    if (library.forks)
        ++*library.forks;
}

static void resume_library(void)
{
    pthread_mutex_unlock(&library.lock);
}

static void resume_library_in_child(void)
{
    if (library.forks)
        ++*library.forks;
    resume_library();
}

static void start_library(void)
{
    pthread_atfork(prepare_library, resume_library, resume_library_in_child);
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = start_library;

static int read_library(void)
{
    return (int)*library.forks;
}

static void older_fork_handlers_use_registered_memory(void **state)
{
    (void)state;
    uint32_t *pages = new_pages(SIZE);
    register_mapped(pages + 1, SIZE / 2);
    for (size_t at = 1; at < 2 * PAGE_WORDS; at += PAGE_WORDS) {
        library.forks = pages + at;
        int in_child = in_child_process(read_library);
        library.forks = NULL;
        assert_int_equal(in_child, 2);
        assert_int_equal(pages[at], 1);
        assert_shared(pages + at);
    }
    assert_ok(cudaHostUnregister(pages + 1));
    munmap(pages, SIZE);
}

static void *fork_once(void *status)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    waitpid(child, status, 0);
    return NULL;
}

static void start_fork_that_waits(pthread_t *forker, int *status)
{
    alarm(30);
    pthread_mutex_lock(&library.lock);
    assert_ok(pthread_create(forker, NULL, fork_once, status));
    while (!library.is_preparing)
        usleep(100);
}

static void let_fork_go_on(pthread_t forker)
{
    pthread_mutex_unlock(&library.lock);
    pthread_join(forker, NULL);
    alarm(0);
}

static void calls_go_on_while_a_fork_waits_for_their_thread(void **state)
{
    (void)state;
    uint32_t *on_heap = malloc(8), *more;
    register_mapped(on_heap, 8);
    pthread_t forker;
    int status = -1;
    start_fork_that_waits(&forker, &status);
    assert_shared(on_heap);
    assert_ok(cudaMallocHost((void **)&more, 4));
    assert_ok(cudaFreeHost(more));
    let_fork_go_on(forker);
    assert_int_equal(status, 0);
    assert_ok(cudaHostUnregister(on_heap));
    free(on_heap);
}

/* The registration may be refused. The pages that are given up are reused before the fork. */
static void registrations_change_while_a_fork_waits_for_their_thread(void **state)
{
    (void)state;
    uint32_t *pages = new_pages(PAGE), *others = new_pages(PAGE);
    register_mapped(pages, PAGE);
    pthread_t forker;
    int status = -1;
    start_fork_that_waits(&forker, &status);
    assert_ok(cudaHostUnregister(pages));
    assert_ptr_equal(
        mmap(pages, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
        pages);
    *pages = 5;
    if (cudaHostRegister(others, PAGE, cudaHostRegisterMapped) != cudaSuccess) {
        assert_int_equal(cudaGetLastError(), cudaErrorNotSupported);
        assert_ok(cudaHostRegister(others, PAGE, 0));
    }
    let_fork_go_on(forker);
    assert_int_equal(status, 0);
    assert_int_equal(*pages, 5);
    assert_child_has_a_copy(pages);
    assert_shared(others);
    assert_ok(cudaHostUnregister(others));
    munmap(pages, PAGE);
    munmap(others, PAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_write_is_lost_at_a_reset),
        RUNTIME_TEST(kernels_reach_memory_of_any_kind_and_alignment),
        RUNTIME_TEST(registrations_on_one_page_come_and_go_in_any_order),
        RUNTIME_TEST(a_mapping_that_others_share_is_reached_or_refused_at_once),
        RUNTIME_TEST(its_attributes_give_the_device_address_of_plain_registered_memory),
        RUNTIME_TEST(no_write_of_another_thread_is_lost),
        RUNTIME_TEST(another_thread_sleeps_on),
        RUNTIME_TEST(timeouts_of_another_thread_come_and_are_never_early),
        RUNTIME_TEST(a_mapping_is_whole_again_afterwards),
        RUNTIME_TEST(asking_for_the_address_spoils_no_capture),
        RUNTIME_TEST(asking_for_the_address_waits_for_no_work_and_misses_none),
        RUNTIME_TEST(a_forked_child_has_a_copy_and_its_parent_still_shares),
        RUNTIME_TEST(no_write_is_lost_at_a_fork),
        RUNTIME_TEST(what_kernels_write_is_seen_while_another_thread_forks),
        RUNTIME_TEST(older_fork_handlers_use_registered_memory),
        RUNTIME_TEST(calls_go_on_while_a_fork_waits_for_their_thread),
        RUNTIME_TEST(registrations_change_while_a_fork_waits_for_their_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
