/*
 * Seeded random sequences of copies, launches, events and syncs give the bytes that a model gives.
 *
 *   api_sequences [FIRST_SEED [COUNT]]
 *
 * Each thread works on a world of its own, and the worlds change hands with work in flight. A step
 * adds only as much ordering as keeps it free of races, so the model can apply it at once.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"
#include "ordering.h"

#define CHECK(call) require(world, (call) == 0, #call)

enum kind {
    DEVICE,
    PINNED,
    REGISTERED,
    PAGEABLE,
    KINDS
};

enum {
    BUFFERS = 2 * KINDS,
    EVENTS = 3,
    ROUNDS = 4,
    STEPS_PER_ROUND = 120,
    GRAPH_WORDS = 64,
    HOST = -1, /* in place of a lane */
};

struct buffer {
    enum kind kind;
    uint32_t *words, *expected;
    struct uses uses;
};

struct world {
    uint64_t random;
    unsigned seed, step;
    int own_lane;  /* of the thread that has the world now */
    size_t length; /* of each buffer, in words */
    struct ordering ordering;
    struct buffer buffers[BUFFERS];
    cudaStream_t streams[LANES];
    cudaEvent_t events[EVENTS];
    struct clock recorded[EVENTS];
    cudaGraphExec_t graph;
};

static unsigned first_seed = 1, seed_count = 1;
static struct world worlds[SEQUENCE_THREADS];
static pthread_barrier_t change_of_hands;

/* cmocka cannot fail a test from another thread. */
static void require(const struct world *world, bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "seed %u, world %td, step %u: %s failed (last error: %s)\n", world->seed,
            world - worlds, world->step, what, cudaGetErrorName(cudaGetLastError()));
    _exit(EXIT_FAILURE);
}

static uint32_t pick(struct world *world, uint32_t choices)
{
    world->random = world->random * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(world->random >> 32) % choices;
}

static int pick_lane(struct world *world)
{
    int lane = (int)pick(world, FIRST_THREAD_LANE + 1);
    return lane == FIRST_THREAD_LANE ? world->own_lane : lane;
}

static struct buffer *pick_buffer(struct world *world, enum kind kind)
{
    return &world->buffers[kind + KINDS * pick(world, BUFFERS / KINDS)];
}

/* Mostly small, and often at the 64 KiB where a copy changes its way. */
static size_t pick_length(struct world *world)
{
    uint32_t class = pick(world, 16);
    return class == 0   ? 1 + pick(world, world->length - 16)
           : class == 1 ? 16383 + pick(world, 3)
                        : 1 + pick(world, 256);
}

static void record(struct world *world, int lane, unsigned event_index)
{
    CHECK(cudaEventRecord(world->events[event_index], world->streams[lane]));
    ordering_submit(&world->ordering, lane);
    world->recorded[event_index] = world->ordering.lanes[lane];
}

static void wait_for_event(struct world *world, int lane, unsigned event_index)
{
    cudaEvent_t awaited = world->events[event_index];
    if (lane != HOST) {
        CHECK(cudaStreamWaitEvent(world->streams[lane], awaited, 0));
        clock_join(&world->ordering.lanes[lane], &world->recorded[event_index]);
        /* What follows a wait in one stream need not be waited for by the others. */
        record(world, lane, pick(world, EVENTS));
        return;
    }
    bool polling = !pick(world, 4);
    cudaError_t waiting = polling ? cudaEventQuery(awaited) : cudaEventSynchronize(awaited);
    for (; polling && waiting == cudaErrorNotReady; waiting = cudaEventQuery(awaited))
        usleep(20);
    CHECK(waiting);
    clock_join(&world->ordering.host, &world->recorded[event_index]);
}

static void wait_for_lane(struct world *world, int lane)
{
    cudaStream_t awaited = world->streams[lane];
    bool polling = !pick(world, 8);
    cudaError_t waiting = polling ? cudaStreamQuery(awaited) : cudaStreamSynchronize(awaited);
    for (; polling && waiting == cudaErrorNotReady; waiting = cudaStreamQuery(awaited))
        usleep(20);
    CHECK(waiting);
    clock_join(&world->ordering.host, &world->ordering.lanes[lane]);
}

static void wait_for_device(struct world *world)
{
    CHECK(cudaDeviceSynchronize());
    for (int lane = 0; lane < LANES; lane++)
        clock_join(&world->ordering.host, &world->ordering.lanes[lane]);
}

/* Makes the lane, or the host, follow all work so far in an earlier lane, in one of the ways. */
static void follow(struct world *world, int lane, int earlier)
{
    uint32_t way = pick(world, 16), event_index = pick(world, EVENTS);
    if (way == 0) {
        wait_for_device(world);
    } else if (earlier >= FIRST_THREAD_LANE && earlier != world->own_lane) {
        /* Another thread's stream has no name here, but the legacy stream follows it. */
        record(world, LANE_LEGACY, event_index);
        wait_for_event(world, lane, event_index);
    } else if (way < 9) {
        wait_for_lane(world, earlier);
    } else {
        record(world, earlier, event_index);
        wait_for_event(world, way < 11 ? HOST : lane, event_index);
    }
}

static void avoid_races(struct world *world, int lane, const struct buffer *buffer, bool writing)
{
    for (;;) {
        const struct ordering *ordering = &world->ordering;
        struct clock ahead = lane == HOST ? ordering->host : ordering_ahead_of(ordering, lane);
        int earlier = racing_lane(&buffer->uses, writing, &ahead);
        if (earlier < 0)
            return;
        follow(world, lane, earlier);
    }
}

/* Comes before each piece of work. The source may be NULL. */
static void submit(struct world *world, int lane, struct buffer *target, struct buffer *source)
{
    if (source)
        avoid_races(world, lane, source, false);
    avoid_races(world, lane, target, true);
    unsigned place = ordering_submit(&world->ordering, lane);
    /* A call is done with pageable memory by the time it returns. */
    if (source && source->kind != PAGEABLE)
        source->uses.reads.places[lane] = place;
    if (target->kind != PAGEABLE)
        target->uses.writes.places[lane] = place;
}

static void add_to(uint32_t *target, size_t length, uint32_t amount)
{
    for (size_t i = 0; i < length; i++)
        target[i] += amount;
}

static void check_on_host(struct world *world, struct buffer *buffer, size_t length)
{
    avoid_races(world, HOST, buffer, false);
    require(world, !memcmp(buffer->words, buffer->expected, length * 4), "the model's comparison");
}

static void step_copy(struct world *world)
{
    struct buffer *target = pick_buffer(world, DEVICE);
    struct buffer *source = pick_buffer(world, pick(world, KINDS));
    if (source == target)
        return;
    if (pick(world, 5) < 2) {
        struct buffer *swapped = source;
        source = target;
        target = swapped;
    }
    bool synchronous = !pick(world, 6);
    int lane = synchronous ? LANE_LEGACY : pick_lane(world);
    size_t length = pick_length(world), to = pick(world, 16), from = pick(world, 16);
    size_t height = length >= 8 && !pick(world, 6) ? 4 : 1, pitch = length / height;
    size_t width = height > 1 ? pitch - 1 : length;
    submit(world, lane, target, source);
    for (size_t row = 0; row < height; row++)
        memcpy(target->expected + to + row * pitch, source->expected + from + row * pitch,
               width * 4);

    void *into = target->words + to, *out_of = source->words + from;
    if (synchronous)
        CHECK(
            cudaMemcpy2D(into, pitch * 4, out_of, pitch * 4, width * 4, height, cudaMemcpyDefault));
    else if (height > 1)
        CHECK(cudaMemcpy2DAsync(into, pitch * 4, out_of, pitch * 4, width * 4, height,
                                cudaMemcpyDefault, world->streams[lane]));
    else
        CHECK(cudaMemcpyAsync(into, out_of, length * 4, cudaMemcpyDefault, world->streams[lane]));

    bool is_pinned_upload = source->kind == PINNED || source->kind == REGISTERED;
    if (target->kind == PAGEABLE || (synchronous && (target->kind != DEVICE || is_pinned_upload)))
        clock_join(&world->ordering.host, &world->ordering.lanes[lane]);
    if (target->kind == PAGEABLE)
        check_on_host(world, target, to + length);
}

static void step_fill(struct world *world)
{
    struct buffer *buffer = pick_buffer(world, DEVICE);
    int lane = pick_lane(world), value = (int)pick(world, 256);
    size_t size = 1 + pick(world, 200);
    submit(world, lane, buffer, NULL);
    CHECK(cudaMemsetAsync(buffer->words, value, size, world->streams[lane]));
    memset(buffer->expected, value, size);
}

static void step_launch(struct world *world)
{
    struct buffer *buffer = pick_buffer(world, DEVICE);
    int lane = pick_lane(world);
    uint32_t amount = pick(world, UINT32_MAX), blocks = 1 + pick(world, 4);
    submit(world, lane, buffer, NULL);
    launch_add(buffer->words, amount, blocks, 64, world->streams[lane]);
    CHECK(cudaPeekAtLastError());
    add_to(buffer->expected, blocks * 64, by_kernel(amount));
}

/* It is slow, so that whatever should wait for it and does not is found out. */
static void add_late(void *target)
{
    usleep(200);
    add_to(target, GRAPH_WORDS, 1);
}

static void step_host_function(struct world *world)
{
    struct buffer *buffer = pick_buffer(world, PINNED + pick(world, 2));
    int lane = pick_lane(world);
    submit(world, lane, buffer, NULL);
    CHECK(cudaLaunchHostFunc(world->streams[lane], add_late, buffer->words));
    add_to(buffer->expected, GRAPH_WORDS, 1);
}

/* From registered memory, through a kernel, to pinned memory. */
static void capture_graph(struct world *world)
{
    uint32_t *device = world->buffers[DEVICE].words;
    cudaStream_t origin = world->streams[1];
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed));
    CHECK(cudaMemcpyAsync(device, world->buffers[REGISTERED].words, GRAPH_WORDS * 4,
                          cudaMemcpyDefault, origin));
    launch_add(device, 7, 1, GRAPH_WORDS, origin);
    CHECK(cudaMemcpyAsync(world->buffers[PINNED].words, device, GRAPH_WORDS * 4, cudaMemcpyDefault,
                          origin));
    world->graph = finish_capture(origin);
}

static void step_graph(struct world *world)
{
    struct buffer *buffers = world->buffers;
    int lane = pick_lane(world);
    avoid_races(world, lane, &buffers[PINNED], true);
    submit(world, lane, &buffers[DEVICE], &buffers[REGISTERED]);
    submit(world, lane, &buffers[PINNED], &buffers[DEVICE]);
    CHECK(cudaGraphLaunch(world->graph, world->streams[lane]));
    memcpy(buffers[DEVICE].expected, buffers[REGISTERED].expected, GRAPH_WORDS * 4);
    add_to(buffers[DEVICE].expected, GRAPH_WORDS, by_kernel(7));
    memcpy(buffers[PINNED].expected, buffers[DEVICE].expected, GRAPH_WORDS * 4);
}

static void step_on_host(struct world *world)
{
    struct buffer *buffer = pick_buffer(world, PINNED + pick(world, KINDS - PINNED));
    size_t length = pick_length(world);
    check_on_host(world, buffer, length);
    if (pick(world, 3) == 0)
        return;
    uint32_t amount = pick(world, UINT32_MAX);
    avoid_races(world, HOST, buffer, true);
    add_to(buffer->words, length, amount);
    add_to(buffer->expected, length, amount);
}

static void step_needless_order(struct world *world)
{
    int lane = pick_lane(world);
    uint32_t way = pick(world, 6), event_index = pick(world, EVENTS);
    if (way < 3)
        wait_for_lane(world, lane);
    else if (way == 3)
        record(world, lane, event_index);
    else
        wait_for_event(world, way == 4 ? HOST : lane, event_index);
}

static void *take_turns(void *thread_index)
{
    static void (*const steps[])(struct world *) = {
        step_copy,   step_copy,           step_copy,    step_copy,    step_copy,
        step_copy,   step_fill,           step_launch,  step_graph,   step_host_function,
        step_launch, step_needless_order, step_on_host, step_on_host, step_needless_order,
    };
    uintptr_t thread = (uintptr_t)thread_index;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct world *world = &worlds[(thread + round) % SEQUENCE_THREADS];
        world->own_lane = FIRST_THREAD_LANE + (int)thread;
        for (int i = 0; i < STEPS_PER_ROUND; i++, world->step++)
            steps[pick(world, sizeof steps / sizeof *steps)](world);
        pthread_barrier_wait(&change_of_hands);
    }
    return NULL;
}

static void create_buffer(struct world *world, struct buffer *buffer, enum kind kind)
{
    size_t size = world->length * 4;
    *buffer = (struct buffer){kind, .expected = (void *)pattern(size, pick(world, UINT32_MAX))};
    if (kind == DEVICE) {
        buffer->words = device_copy_of(buffer->expected, size);
        return;
    }
    if (kind == PINNED)
        CHECK(cudaMallocHost((void **)&buffer->words, size));
    else
        buffer->words = malloc(size);
    memcpy(buffer->words, buffer->expected, size);
    if (kind == REGISTERED)
        CHECK(cudaHostRegister(buffer->words, size, 0));
}

/* One world's buffers are long enough to be copied in several pieces. */
static void create_world(struct world *world, unsigned seed)
{
    *world = (struct world){.random = (uint64_t)seed * SEQUENCE_THREADS + (world - worlds),
                            .seed = seed,
                            .length = world == worlds ? 300000 : 20000};
    for (int i = 0; i < BUFFERS; i++)
        create_buffer(world, &world->buffers[i], i % KINDS);
    for (int lane = 1; lane < FIRST_THREAD_LANE; lane++)
        CHECK(cudaStreamCreateWithFlags(&world->streams[lane],
                                        lane < FIRST_BLOCKING_LANE ? cudaStreamNonBlocking : 0));
    for (int lane = FIRST_THREAD_LANE; lane < LANES; lane++)
        world->streams[lane] = cudaStreamPerThread;
    for (int i = 0; i < EVENTS; i++)
        CHECK(cudaEventCreate(&world->events[i]));
    capture_graph(world);
}

static void finish_buffer(struct world *world, struct buffer *buffer, uint64_t *digest)
{
    size_t size = world->length * 4;
    uint32_t *found = malloc(size);
    CHECK(cudaMemcpy(found, buffer->words, size, cudaMemcpyDefault));
    require(world, !memcmp(found, buffer->expected, size), "the model's last comparison");
    for (size_t i = 0; i < world->length; i++)
        *digest = *digest * 31 + found[i];
    free(found);
    free(buffer->expected);
    if (buffer->kind == REGISTERED)
        CHECK(cudaHostUnregister(buffer->words));
    if (buffer->kind == DEVICE)
        CHECK(cudaFree(buffer->words));
    else if (buffer->kind == PINNED)
        CHECK(cudaFreeHost(buffer->words));
    else
        free(buffer->words);
}

static void finish_world(struct world *world, uint64_t *digest)
{
    wait_for_device(world);
    CHECK(cudaGraphExecDestroy(world->graph));
    for (int i = 0; i < BUFFERS; i++)
        finish_buffer(world, &world->buffers[i], digest);
    for (int lane = 1; lane < FIRST_THREAD_LANE; lane++)
        CHECK(cudaStreamDestroy(world->streams[lane]));
    for (int i = 0; i < EVENTS; i++)
        CHECK(cudaEventDestroy(world->events[i]));
}

static void random_sequences_give_the_models_bytes(void **state)
{
    (void)state;
    assert_ok(pthread_barrier_init(&change_of_hands, NULL, SEQUENCE_THREADS));
    for (unsigned seed = first_seed; seed < first_seed + seed_count; seed++) {
        pthread_t threads[SEQUENCE_THREADS];
        for (int i = 0; i < SEQUENCE_THREADS; i++)
            create_world(&worlds[i], seed);
        for (uintptr_t i = 0; i < SEQUENCE_THREADS; i++)
            assert_ok(pthread_create(&threads[i], NULL, take_turns, (void *)i));
        for (int i = 0; i < SEQUENCE_THREADS; i++)
            assert_ok(pthread_join(threads[i], NULL));
        uint64_t digest = 0;
        for (int i = 0; i < SEQUENCE_THREADS; i++)
            finish_world(&worlds[i], &digest);
        printf("observed: seed %u gives %016llx\n", seed, (unsigned long long)digest);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        first_seed = strtoul(argv[1], NULL, 10);
    if (argc > 2)
        seed_count = strtoul(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {RUNTIME_TEST(random_sequences_give_the_models_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
