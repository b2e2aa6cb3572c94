/* A worker maps only the units that the table has for its slice, and that no other worker holds. */
#include <unistd.h>

#include "channel/loan.h"
#include "channel/range_lock.h"
#include "raw_guest.h"
#include "testing.h"

#define FILE_SIZE (32 * MIB)
#define SLICE_OFFSET (10 * MIB)
#define UNIT (2 * MIB)
#define PLACE(number) (ARENA + 6 * MIB + (number)*UNIT)

enum {
    FIRST_UNIT = 9
};

static struct raw_guest guest[1];

static int start(void **state)
{
    (void)state;
    struct region region;
    struct error error;
    assert_true(region_create(&region, FILE_SIZE, &error));
    raw_guest_start_in(guest, (struct region){region.fd, SLICE_OFFSET, 8 * MIB}, CHANNEL_LOANS);
    raw_guest_open_session(guest);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    return raw_guest_stop(guest);
}

static void lend(unsigned unit, uint64_t slice_offset, unsigned place)
{
    struct loan loan = {loan_borrower(slice_offset), place};
    off_t offset = LOAN_TABLE_OFFSET + unit * sizeof loan;
    assert_int_equal(pwrite(guest->channel.region.fd, &loan, sizeof loan, offset), sizeof loan);
}

static CUresult pin(unsigned place)
{
    return CALL(guest, MEMORY_PIN, memory_pin, CONTEXT, PLACE(place), CHANNEL_PAGE);
}

static void what_is_not_lent_to_this_slice_cannot_be_pinned(void **state)
{
    (void)state;
    assert_int_equal(pin(0), CUDA_ERROR_OUT_OF_MEMORY);
    lend(FIRST_UNIT, 2 * MIB, 0);
    assert_int_equal(pin(0), CUDA_ERROR_OUT_OF_MEMORY);
    lend(FIRST_UNIT, SLICE_OFFSET, 0);
    assert_int_equal(CALL(guest, MEMORY_PIN, memory_pin, CONTEXT, PLACE(0), 2 * UNIT),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(pin(0), CUDA_SUCCESS);
}

static void the_table_cannot_name_the_boards_a_slice_or_the_end_of_the_file(void **state)
{
    (void)state;
    static const unsigned units[] = {0, 1, FIRST_UNIT - 1, FILE_SIZE / UNIT};
    for (unsigned place = 0; place < COUNT_OF(units); place++) {
        lend(units[place], SLICE_OFFSET, place);
        assert_int_equal(pin(place), CUDA_ERROR_OUT_OF_MEMORY);
    }
    assert_int_equal(CALL(guest, LOAN_RETURN, loan_return, MOST_LOANS), CUDA_ERROR_INVALID_VALUE);
}

static void a_unit_is_in_one_worker_and_one_place_at_a_time(void **state)
{
    (void)state;
    int other = range_lock_open(guest->channel.region.fd, WORKER_LOCKS + FIRST_UNIT * UNIT, UNIT);
    lend(FIRST_UNIT, SLICE_OFFSET, 0);
    assert_int_equal(pin(0), CUDA_ERROR_OUT_OF_MEMORY);
    close(other);
    assert_int_equal(pin(0), CUDA_SUCCESS);
    lend(FIRST_UNIT, SLICE_OFFSET, 1);
    assert_int_equal(pin(1), CUDA_ERROR_OUT_OF_MEMORY);
}

static void a_unit_goes_back_clear_and_only_once_it_is_unpinned(void **state)
{
    (void)state;
    int fd = guest->channel.region.fd;
    char last = 1;
    off_t end = (FIRST_UNIT + 1) * UNIT - 1;
    lend(FIRST_UNIT, SLICE_OFFSET, 0);
    assert_int_equal(pin(0), CUDA_SUCCESS);
    assert_int_equal(pwrite(fd, &last, 1, end), 1);
    assert_int_equal(CALL(guest, LOAN_RETURN, loan_return, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_UNPIN, memory_unpin, CONTEXT, PLACE(0)), CUDA_SUCCESS);
    assert_int_equal(range_lock_open(fd, WORKER_LOCKS + FIRST_UNIT * UNIT, UNIT), -1);
    assert_int_equal(CALL(guest, LOAN_RETURN, loan_return, 0), CUDA_SUCCESS);
    assert_int_equal(pread(fd, &last, 1, end), 1);
    assert_int_equal(last, 0);
    assert_int_equal(close(range_lock_open(fd, WORKER_LOCKS + FIRST_UNIT * UNIT, UNIT)), 0);
}

static void a_unit_cannot_go_back_while_a_page_of_it_stands_in_for_another(void **state)
{
    (void)state;
    uint64_t view = PLACE(0) - UNIT;
    lend(FIRST_UNIT, SLICE_OFFSET, 0);
    assert_int_equal(CALL(guest, MEMORY_PIN_REGISTERED, memory_pin_registered, CONTEXT, view,
                          CHANNEL_PAGE, PLACE(0), 0),
                     CUDA_SUCCESS);
    assert_int_equal(CALL(guest, LOAN_RETURN, loan_return, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_PIN_REGISTERED, memory_pin_registered, CONTEXT, view + MIB,
                          CHANNEL_PAGE, view, 0),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MEMORY_UNPIN, memory_unpin, CONTEXT, view), CUDA_SUCCESS);
    assert_int_equal(CALL(guest, LOAN_RETURN, loan_return, 0), CUDA_SUCCESS);
}

#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SESSION(what_is_not_lent_to_this_slice_cannot_be_pinned),
        IN_SESSION(the_table_cannot_name_the_boards_a_slice_or_the_end_of_the_file),
        IN_SESSION(a_unit_is_in_one_worker_and_one_place_at_a_time),
        IN_SESSION(a_unit_goes_back_clear_and_only_once_it_is_unpinned),
        IN_SESSION(a_unit_cannot_go_back_while_a_page_of_it_stands_in_for_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
