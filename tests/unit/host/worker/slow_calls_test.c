/*
 * A slow call holds up no other, and nothing that is sent meanwhile harms it. The calls are kept
 * slow for as long as a test likes: by a closed gate, or by a host function that gets no answer.
 */
#include <unistd.h>

#include "raw_guest.h"
#include "testing.h"

#define LARGE (16 * MIB)
#define HEAP_PAGE (ARENA + channel_bulk_size(&guest->channel))

enum {
    SLOW = 100, /* a tag */
    OTHER_STREAM = FREE_ID,
    MODULE,
    KERNEL,
    PHYSICAL,
    GRAPH,
    EXECUTABLE,
    ROUNDS = 10,
    MANY_NODES = 2500,
    SECONDS_ALLOWED = 120,
};

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;
static const struct ledger_entry *charged;

/* Sends a blocking call, and leaves its reply for finish(). */
#define START(NUMBER, name, ...)                            \
    (write_header(&guest->message, MESSAGE_##NUMBER, SLOW), \
     encode_##name##_request(&guest->message, &(struct name##_request){__VA_ARGS__}), send_slow())

/* Neither may be answered by a slow call's reply. */
#define EXPECT(status, ...) expect(status, CALL(guest, __VA_ARGS__), __LINE__)
#define EXPECT_QUEUED(status, ...) expect(status, QUEUE(guest, __VA_ARGS__), __LINE__)

static void send_slow(void)
{
    assert_true(raw_guest_send(guest, &guest->channel.commands));
}

static void expect(CUresult wanted, CUresult status, int line)
{
    if (status != wanted || guest->tag == SLOW)
        fail_msg("line %d: the status is %d, with the tag %u", line, status, guest->tag);
}

static CUresult finish(void)
{
    uint16_t number;
    CUresult status = raw_guest_receive(guest, &number);
    assert_int_equal(number, WIRE_REPLY);
    assert_int_equal(guest->tag, SLOW);
    return status;
}

static int start(void **state)
{
    (void)state;
    alarm(SECONDS_ALLOWED);
    raw_guest_start_with_flags(guest, CHANNEL_PRIVATE_ARENA);
    raw_guest_open_session(guest);
    charged = guest->ledger->entries;
    return QUEUE(guest, STREAM_CREATE, stream_create, CONTEXT, OTHER_STREAM, CU_STREAM_NON_BLOCKING,
                 0);
}

/* Whatever a test has done, nothing stays charged. */
static int stop(void **state)
{
    (void)state;
    EXPECT(CUDA_SUCCESS, CONTEXT_CLOSE, context_close, CONTEXT);
    assert_int_equal(charged->memory[0], 0);
    assert_int_equal(charged->context_memory[0], 0);
    assert_int_equal(charged->host_memory, 0);
    return raw_guest_stop(guest);
}

static void set_gate(enum gate gate)
{
    guest->rules->gates[0] = gate;
}

static void await_demand_for_a_turn(void)
{
    while (!(charged->demand[0] & DEMAND_WAITING))
        usleep(1000);
}

static uint64_t allocate(uint64_t size)
{
    struct memory_allocate_reply reply;
    EXPECT(CUDA_SUCCESS, MEMORY_ALLOCATE, memory_allocate, CONTEXT, size);
    assert_true(decode_memory_allocate_reply(&guest->reply, &reply));
    return reply.address;
}

static void others_are_served(void)
{
    EXPECT_QUEUED(CUDA_SUCCESS, STREAM_MARK, stream_mark, OTHER_STREAM);
    EXPECT(CUDA_SUCCESS, STREAM_SYNCHRONIZE, stream_synchronize, OTHER_STREAM);
    EXPECT(CUDA_SUCCESS, MEMORY_INFO, memory_info, CONTEXT);
    EXPECT(CUDA_SUCCESS, DEVICE_MEMORY, device_memory, 0);
}

/* The device is then never idle, until end_host_function. */
static uint32_t begin_host_function(void)
{
    uint16_t number;
    assert_true(POST(guest, HOST_FUNCTION, host_function, STREAM, 1));
    uint32_t request = raw_guest_receive(guest, &number);
    assert_int_equal(number, MESSAGE_RUN_TASK);
    return request;
}

static void end_host_function(uint32_t request)
{
    COMPOSE(guest, RESUME, resume, request, {0});
    assert_true(raw_guest_send(guest, &guest->channel.urgent));
}

static void load_module(size_t padding)
{
    static const char code[] = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() {ret;}";
    static char ptx[MIB];
    memset(mempcpy(ptx, code, sizeof code - 1), ' ', padding);
    EXPECT_QUEUED(CUDA_SUCCESS, MODULE_APPEND, module_append, 0, 0,
                  {ptx, sizeof code - 1 + padding});
    EXPECT(CUDA_SUCCESS, MODULE_LOAD, module_load, CONTEXT, MODULE, {0}, 0);
}

static void an_allocation_that_waits_for_its_turn_holds_up_nothing(void **state)
{
    (void)state;
    uint64_t small = allocate(KIB);
    /* A slab is cleared at once only if that needs no wait. */
    const uint64_t sizes[] = {LARGE, 2 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        set_gate(GATE_CLOSED);
        START(MEMORY_ALLOCATE, memory_allocate, CONTEXT, sizes[i]);
        await_demand_for_a_turn();
        others_are_served();
        assert_in_range(allocate(KIB), small + KIB, small + MIB);
        set_gate(GATE_FREE);
        assert_int_equal(finish(), CUDA_SUCCESS);
        assert_false(charged->demand[0] & DEMAND_WAITING);
    }
}

static void memory_that_is_not_yet_cleared_counts_against_the_quota(void **state)
{
    (void)state;
    guest->rules->memory = LARGE + LARGE / 2;
    set_gate(GATE_CLOSED);
    START(MEMORY_ALLOCATE, memory_allocate, CONTEXT, LARGE);
    await_demand_for_a_turn();
    assert_int_equal(charged->memory[0], LARGE);
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, MEMORY_ALLOCATE, memory_allocate, CONTEXT, LARGE);
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, POOL_GROW, pool_grow, 0, LARGE);
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, PHYSICAL_CREATE, physical_create, PHYSICAL, 0, LARGE);
    set_gate(GATE_FREE);
    assert_int_equal(finish(), CUDA_SUCCESS);
}

static void memory_that_is_not_yet_cleared_cannot_be_read_or_freed(void **state)
{
    (void)state;
    set_gate(GATE_CLOSED);
    START(POOL_GROW, pool_grow, 0, LARGE);
    await_demand_for_a_turn();
    EXPECT(CUDA_ERROR_INVALID_VALUE, DOWNLOAD_BULK, download_bulk, STREAM,
           rows_packed(WINDOW, KIB, 1), ARENA);
    EXPECT_QUEUED(CUDA_ERROR_INVALID_VALUE, POOL_SHRINK, pool_shrink, WINDOW);
    EXPECT_QUEUED(CUDA_ERROR_INVALID_VALUE, MEMORY_FREE, memory_free, CONTEXT, WINDOW);
    EXPECT(CUDA_ERROR_INVALID_VALUE, ADDRESS_FREE, address_free, WINDOW, LARGE);
    set_gate(GATE_FREE);
    struct pool_grow_reply chunk;
    assert_int_equal(finish(), CUDA_SUCCESS);
    assert_true(decode_pool_grow_reply(&guest->reply, &chunk));
    assert_int_equal(chunk.address, WINDOW);
    EXPECT_QUEUED(CUDA_SUCCESS, POOL_SHRINK, pool_shrink, WINDOW);
}

static void a_context_stays_open_while_it_allocates(void **state)
{
    (void)state;
    set_gate(GATE_CLOSED);
    START(MEMORY_ALLOCATE, memory_allocate, CONTEXT, LARGE);
    EXPECT(CUDA_ERROR_ILLEGAL_STATE, CONTEXT_CLOSE, context_close, CONTEXT);
    set_gate(GATE_FREE);
    assert_int_equal(finish(), CUDA_SUCCESS);
}

static void memory_whose_id_was_taken_meanwhile_is_given_back(void **state)
{
    (void)state;
    set_gate(GATE_CLOSED);
    START(PHYSICAL_CREATE, physical_create, PHYSICAL, 0, LARGE);
    EXPECT(CUDA_ERROR_INVALID_HANDLE, PHYSICAL_RELEASE, physical_release, PHYSICAL);
    EXPECT_QUEUED(CUDA_SUCCESS, EVENT_CREATE, event_create, CONTEXT, PHYSICAL, 0);
    set_gate(GATE_FREE);
    assert_int_equal(finish(), CUDA_ERROR_INVALID_HANDLE);
    EXPECT(CUDA_SUCCESS, EVENT_QUERY, event_query, PHYSICAL);
}

static void many_allocations_are_cleared_side_by_side(void **state)
{
    (void)state;
    set_gate(GATE_CLOSED);
    for (int i = 0; i < ROUNDS; i++)
        START(MEMORY_ALLOCATE, memory_allocate, CONTEXT, 2 * MIB);
    while (charged->memory[0] < ROUNDS * 2 * MIB)
        usleep(1000);
    set_gate(GATE_FREE);
    for (int i = 0; i < ROUNDS; i++)
        assert_int_equal(finish(), CUDA_SUCCESS);
}

static void freed_memory_is_there_for_the_next_call(void **state)
{
    (void)state;
    guest->rules->memory = LARGE;
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t address = allocate(i % 3 ? LARGE : KIB);
        assert_true(POST(guest, MEMORY_FREE, memory_free, CONTEXT, address));
    }
    uint64_t last = allocate(LARGE);
    assert_true(POST(guest, MEMORY_FREE, memory_free, CONTEXT, last));
    struct memory_info_reply info;
    EXPECT(CUDA_SUCCESS, MEMORY_INFO, memory_info, CONTEXT);
    assert_true(decode_memory_info_reply(&guest->reply, &info));
    assert_int_equal(info.free, LARGE);
}

static void unpinning_waits_for_the_device_alone(void **state)
{
    (void)state;
    uint64_t target = allocate(KIB);
    EXPECT(CUDA_SUCCESS, MEMORY_PIN, memory_pin, CONTEXT, HEAP_PAGE, CHANNEL_PAGE);
    uint32_t request = begin_host_function();
    START(MEMORY_UNPIN, memory_unpin, CONTEXT, HEAP_PAGE);
    others_are_served();
    assert_int_equal(charged->pinned_memory, CHANNEL_PAGE);
    EXPECT(CUDA_ERROR_INVALID_VALUE, MEMORY_UNPIN, memory_unpin, CONTEXT, HEAP_PAGE);
    EXPECT(CUDA_ERROR_INVALID_VALUE, MEMORY_PIN, memory_pin, CONTEXT, HEAP_PAGE, CHANNEL_PAGE);
    EXPECT_QUEUED(CUDA_ERROR_INVALID_VALUE, COPY, copy, OTHER_STREAM,
                  rows_packed(HEAP_PAGE, KIB, 1), target, KIB);
    end_host_function(request);
    assert_int_equal(finish(), CUDA_SUCCESS);
    EXPECT(CUDA_SUCCESS, MEMORY_PIN, memory_pin, CONTEXT, HEAP_PAGE, CHANNEL_PAGE);
}

static void unloading_a_module_waits_for_the_device_alone(void **state)
{
    (void)state;
    load_module(0);
    uint32_t request = begin_host_function();
    EXPECT_QUEUED(CUDA_SUCCESS, MODULE_UNLOAD, module_unload, MODULE);
    others_are_served();
    load_module(0);
    end_host_function(request);
}

static void an_unloaded_module_leaves_room_for_the_next(void **state)
{
    (void)state;
    guest->rules->host_memory = MIB;
    for (int i = 0; i < ROUNDS; i++) {
        load_module(600 * KIB);
        assert_true(POST(guest, MODULE_UNLOAD, module_unload, MODULE));
    }
}

static void a_module_that_is_unloaded_during_a_lookup_leaves_no_kernel(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        load_module(0);
        START(MODULE_FUNCTION, module_function, MODULE, KERNEL, {"k", 1});
        assert_true(POST(guest, MODULE_UNLOAD, module_unload, MODULE));
        assert_int_not_equal(finish(), STATUS_DISCONNECTED);
        EXPECT(CUDA_ERROR_INVALID_HANDLE, FUNCTION_OCCUPANCY, function_occupancy, KERNEL, 1, 0, 0);
    }
}

static void memory_that_is_released_while_it_is_mapped_stays_charged(void **state)
{
    (void)state;
    EXPECT(CUDA_SUCCESS, ADDRESS_RESERVE, address_reserve, LARGE, 0, WINDOW);
    EXPECT(CUDA_SUCCESS, PHYSICAL_CREATE, physical_create, PHYSICAL, 0, LARGE);
    START(ADDRESS_MAP, address_map, PHYSICAL, WINDOW, LARGE, 0);
    START(PHYSICAL_RELEASE, physical_release, PHYSICAL);
    assert_int_equal(finish(), CUDA_SUCCESS);
    assert_int_equal(finish(), CUDA_SUCCESS);
    EXPECT(CUDA_SUCCESS, MEMORY_INFO, memory_info, CONTEXT);
    assert_int_equal(charged->memory[0], LARGE);
    START(ADDRESS_UNMAP, address_unmap, WINDOW, LARGE);
    START(ADDRESS_UNMAP, address_unmap, WINDOW, LARGE);
    CUresult first = finish();
    assert_int_equal(first + finish(), CUDA_SUCCESS + CUDA_ERROR_INVALID_VALUE);
}

static void released_memory_is_uncharged_by_the_reply(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++) {
        EXPECT(CUDA_SUCCESS, PHYSICAL_CREATE, physical_create, PHYSICAL, 0, LARGE);
        EXPECT(CUDA_SUCCESS, PHYSICAL_RELEASE, physical_release, PHYSICAL);
        assert_int_equal(charged->memory[0], 0);
    }
}

static void capture_fills(uint64_t target, uint8_t value)
{
    assert_true(POST(guest, CAPTURE_BEGIN, capture_begin, OTHER_STREAM));
    for (int i = 0; i < MANY_NODES; i++)
        assert_true(POST(guest, FILL, fill, OTHER_STREAM, rows_packed(target, 1, 1), 1, value));
    EXPECT(CUDA_SUCCESS, CAPTURE_END, capture_end, OTHER_STREAM, GRAPH);
}

static uint8_t byte_at(uint64_t address)
{
    struct download_bulk_reply reply = {{(uint8_t[1]){0}, 1}};
    EXPECT(CUDA_SUCCESS, DOWNLOAD_BULK, download_bulk, OTHER_STREAM, rows_packed(address, 1, 1),
           ARENA);
    assert_true(decode_download_bulk_reply(&guest->reply, &reply));
    return *(const uint8_t *)reply.data.data;
}

static void a_graph_outlasts_the_jobs_that_use_it(void **state)
{
    (void)state;
    uint64_t target = allocate(KIB);
    capture_fills(target, 1);
    START(GRAPH_INSTANTIATE, graph_instantiate, GRAPH, EXECUTABLE, 0);
    assert_true(POST(guest, GRAPH_DESTROY, graph_destroy, GRAPH));
    assert_int_equal(finish(), CUDA_SUCCESS);

    capture_fills(target, 2);
    START(EXECUTABLE_UPDATE, executable_update, EXECUTABLE, GRAPH);
    assert_true(POST(guest, GRAPH_DESTROY, graph_destroy, GRAPH));
    assert_true(POST(guest, EXECUTABLE_LAUNCH, executable_launch, OTHER_STREAM, EXECUTABLE));
    assert_true(POST(guest, EXECUTABLE_DESTROY, executable_destroy, EXECUTABLE));
    assert_int_equal(finish(), CUDA_SUCCESS);
    assert_int_equal(byte_at(target), 2);
}

#define SLOW_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SLOW_TEST(an_allocation_that_waits_for_its_turn_holds_up_nothing),
        SLOW_TEST(memory_that_is_not_yet_cleared_counts_against_the_quota),
        SLOW_TEST(memory_that_is_not_yet_cleared_cannot_be_read_or_freed),
        SLOW_TEST(a_context_stays_open_while_it_allocates),
        SLOW_TEST(memory_whose_id_was_taken_meanwhile_is_given_back),
        SLOW_TEST(many_allocations_are_cleared_side_by_side),
        SLOW_TEST(freed_memory_is_there_for_the_next_call),
        SLOW_TEST(unpinning_waits_for_the_device_alone),
        SLOW_TEST(unloading_a_module_waits_for_the_device_alone),
        SLOW_TEST(an_unloaded_module_leaves_room_for_the_next),
        SLOW_TEST(a_module_that_is_unloaded_during_a_lookup_leaves_no_kernel),
        SLOW_TEST(memory_that_is_released_while_it_is_mapped_stays_charged),
        SLOW_TEST(released_memory_is_uncharged_by_the_reply),
        SLOW_TEST(a_graph_outlasts_the_jobs_that_use_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
