/* A program's own memory, registered so that kernels reach it. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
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
        RUNTIME_TEST(asking_for_the_address_spoils_no_capture),
        RUNTIME_TEST(asking_for_the_address_waits_for_no_work_and_misses_none),
        RUNTIME_TEST(a_forked_child_has_a_copy_and_its_parent_still_shares),
        RUNTIME_TEST(no_write_is_lost_at_a_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
