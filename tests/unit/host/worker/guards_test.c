/* The worker trusts no byte from its guest: each test sends what the guest libraries never would.
 */
#include <stdio.h>
#include <sys/wait.h>

#include "raw_guest.h"
#include "testing.h"

#define QUOTA (64 * MIB)
#define HEAP (ARENA + 2 * MIB)

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;

static void open_session(void)
{
    raw_guest_start(guest);
    guest->rules->memory = QUOTA;
    raw_guest_open_session(guest);
}

static int start(void **state)
{
    (void)state;
    open_session();
    return 0;
}

/* The worker has survived if it ends cleanly now. */
static int stop(void **state)
{
    (void)state;
    return CALL(guest, PING, ping, 0) != CUDA_SUCCESS || raw_guest_stop(guest) != 0;
}

static uint64_t allocate(uint64_t size)
{
    struct memory_allocate_reply reply;
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, size), CUDA_SUCCESS);
    assert_true(decode_memory_allocate_reply(&guest->reply, &reply));
    return reply.address;
}

static void ids_must_exist_and_have_the_right_type(void **state)
{
    (void)state;
    const uint32_t wrong[] = {CONTEXT, FREE_ID, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(CALL(guest, STREAM_QUERY, stream_query, wrong[i]),
                         CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(CALL(guest, STREAM_QUERY, stream_query, STREAM), CUDA_SUCCESS);
}

static void new_ids_must_be_free_and_bounded(void **state)
{
    (void)state;
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, STREAM, 0),
                     CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, MOST_HANDLES, 0),
                     CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(CALL(guest, CONTEXT_OPEN, context_open, FREE_ID, FREE_ID, 0),
                     CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, FREE_ID, 0), CUDA_SUCCESS);
}

static void copies_reach_only_the_guests_own_memory(void **state)
{
    (void)state;
    uint64_t device = allocate(4096);
    struct rows unpinned = rows_packed(HEAP, 16, 1), wrapping = {device, UINT64_MAX - 99, 16, 2};
    assert_int_equal(QUEUE(guest, COPY, copy, STREAM, unpinned, device, 16),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(QUEUE(guest, COPY, copy, STREAM, rows_packed(device, 16, 1), HEAP, 16),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(QUEUE(guest, FILL, fill, STREAM, wrapping, 1, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_PIN, memory_pin, CONTEXT, HEAP, 4096), CUDA_SUCCESS);
    assert_int_equal(QUEUE(guest, COPY, copy, STREAM, unpinned, device, 16), CUDA_SUCCESS);
}

static void slots_and_pins_stay_in_their_part_of_the_arena(void **state)
{
    (void)state;
    struct rows device = rows_packed(allocate(4096), 4096, 1);
    assert_int_equal(CALL(guest, DOWNLOAD_BULK, download_bulk, STREAM, device, HEAP - 4095),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, DOWNLOAD_BULK, download_bulk, STREAM, device, HEAP - 4096), 0);
    assert_int_equal(CALL(guest, MEMORY_UNPIN, memory_unpin, CONTEXT, ARENA),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_PIN, memory_pin, CONTEXT, HEAP, 4 * MIB + 4096),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, CLAIM_ADDRESSES, claim_addresses, 2 * ARENA, WINDOW, GIB),
                     CUDA_ERROR_ILLEGAL_STATE);
}

static void allocations_cannot_be_unmapped_or_freed_twice(void **state)
{
    (void)state;
    uint64_t address = allocate(2 * MIB);
    assert_int_equal(CALL(guest, ADDRESS_UNMAP, address_unmap, address, 2 * MIB),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(QUEUE(guest, MEMORY_FREE, memory_free, CONTEXT, address), CUDA_SUCCESS);
    assert_int_equal(QUEUE(guest, MEMORY_FREE, memory_free, CONTEXT, address),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, UINT64_MAX - 600),
                     CUDA_ERROR_OUT_OF_MEMORY);
}

static void images_that_point_past_their_end_are_refused(void **state)
{
    (void)state;
    const struct bytes images[] = {
        {"\x50\xed\x55\xba\1\0\x10\0\0\0\1\0\0\0\0\0", 16},
        {"\177ELF", 4},
        {"\xb1\x43\x62\x46"
         "and then a pointer",
         22},
    };
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        assert_int_equal(QUEUE(guest, MODULE_APPEND, module_append, 0, 0, images[i]), CUDA_SUCCESS);
        assert_int_equal(CALL(guest, MODULE_LOAD, module_load, CONTEXT, FREE_ID, {0}, 0),
                         CUDA_ERROR_INVALID_IMAGE);
    }
}

static void a_capture_cannot_draw_in_another_contexts_stream(void **state)
{
    (void)state;
    enum {
        OTHER = FREE_ID,
        OTHERS_LEGACY,
        CAPTURING,
        JOINING,
        EVENT
    };
    assert_int_equal(CALL(guest, CONTEXT_OPEN, context_open, OTHER, OTHERS_LEGACY, 0), 0);
    assert_int_equal(QUEUE(guest, STREAM_CREATE, stream_create, CONTEXT, CAPTURING, 1, 0), 0);
    assert_int_equal(QUEUE(guest, STREAM_CREATE, stream_create, OTHER, JOINING, 1, 0), 0);
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, EVENT, 0), 0);
    assert_int_equal(QUEUE(guest, CAPTURE_BEGIN, capture_begin, CAPTURING), 0);
    assert_int_equal(QUEUE(guest, EVENT_RECORD, event_record, CAPTURING, EVENT), 0);
    assert_int_equal(QUEUE(guest, STREAM_WAIT_EVENT, stream_wait_event, JOINING, EVENT),
                     CUDA_ERROR_NOT_SUPPORTED);
}

static void work_that_another_contexts_capture_refuses_is_only_an_error(void **state)
{
    (void)state;
    enum {
        OTHER = FREE_ID,
        OTHERS_LEGACY,
        CAPTURING
    };
    struct rows word = rows_packed(allocate(4), 4, 1);
    assert_int_equal(CALL(guest, CONTEXT_OPEN, context_open, OTHER, OTHERS_LEGACY, 0), 0);
    assert_int_equal(QUEUE(guest, STREAM_CREATE, stream_create, OTHER, CAPTURING, 0, 0), 0);
    assert_int_equal(QUEUE(guest, CAPTURE_BEGIN, capture_begin, CAPTURING), 0);
    assert_int_equal(QUEUE(guest, FILL, fill, STREAM, word, 1, 0),
                     CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

static void assert_worker_gave_up(void)
{
    assert_int_equal(raw_guest_exchange(guest, true), STATUS_DISCONNECTED);
    assert_int_equal(raw_guest_stop(guest), W_EXITCODE(1, 0));
}

static void unknown_short_and_premature_commands_end_the_worker(void **state)
{
    (void)state;
    const uint16_t numbers[] = {9, UINT16_MAX, MESSAGE_RESUME, MESSAGE_LAUNCH};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        open_session();
        write_header(&guest->message, numbers[i], 1);
        assert_worker_gave_up();
    }
    raw_guest_start(guest);
    write_header(&guest->message, MESSAGE_PING, 1);
    assert_worker_gave_up();
}

static void a_version_mismatch_says_which_side_to_upgrade(void **state)
{
    (void)state;
    raw_guest_start(guest);
    assert_int_equal(CALL(guest, HELLO, hello, {900, 900}, 0, 0),
                     CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    struct bytes text = read_bytes(&guest->reply);
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)text.size, (const char *)text.data);
    assert_non_null(strstr(line, "Upgrade vgpu on the host"));
    assert_int_equal(CALL(guest, HELLO, hello, {PROTOCOL_VERSION, PROTOCOL_VERSION}, 0, 0),
                     CUDA_SUCCESS);
    assert_int_equal(raw_guest_stop(guest), 0);
}

static void the_quota_holds_whatever_the_guest_sends(void **state)
{
    (void)state;
    const CUresult full = CUDA_ERROR_OUT_OF_MEMORY;
    assert_int_equal(CALL(guest, ADDRESS_RESERVE, address_reserve, QUOTA, 0, WINDOW), 0);
    assert_int_equal(CALL(guest, PHYSICAL_CREATE, physical_create, FREE_ID, 0, QUOTA), 0);
    assert_int_equal(CALL(guest, ADDRESS_MAP, address_map, FREE_ID, WINDOW, QUOTA, 0), 0);
    assert_int_equal(CALL(guest, PHYSICAL_RELEASE, physical_release, FREE_ID), 0);
    assert_int_equal(CALL(guest, ADDRESS_UNMAP, address_unmap, WINDOW, 2 * MIB),
                     CUDA_ERROR_INVALID_VALUE);
    /* The last two would wrap the account around to nothing. */
    const uint64_t sizes[] = {2 * MIB, -QUOTA, -2 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, sizes[i]), full);
        assert_int_equal(CALL(guest, PHYSICAL_CREATE, physical_create, FREE_ID, 0, sizes[i]), full);
        assert_int_equal(CALL(guest, CONTEXT_SET_LIMIT, context_set_limit, CONTEXT,
                              CU_LIMIT_MALLOC_HEAP_SIZE, max_u64(sizes[i], QUOTA)),
                         full);
    }
    assert_int_equal(
        CALL(guest, CONTEXT_SET_LIMIT, context_set_limit, CONTEXT, CU_LIMIT_STACK_SIZE, 512 * KIB),
        full);
    assert_int_equal(CALL(guest, ADDRESS_UNMAP, address_unmap, WINDOW, QUOTA), CUDA_SUCCESS);
    allocate(QUOTA);
}

#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SESSION(ids_must_exist_and_have_the_right_type),
        IN_SESSION(new_ids_must_be_free_and_bounded),
        IN_SESSION(copies_reach_only_the_guests_own_memory),
        IN_SESSION(slots_and_pins_stay_in_their_part_of_the_arena),
        IN_SESSION(allocations_cannot_be_unmapped_or_freed_twice),
        IN_SESSION(images_that_point_past_their_end_are_refused),
        IN_SESSION(a_capture_cannot_draw_in_another_contexts_stream),
        IN_SESSION(work_that_another_contexts_capture_refuses_is_only_an_error),
        IN_SESSION(the_quota_holds_whatever_the_guest_sends),
        cmocka_unit_test(unknown_short_and_premature_commands_end_the_worker),
        cmocka_unit_test(a_version_mismatch_says_which_side_to_upgrade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
