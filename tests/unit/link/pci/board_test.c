#include "link/pci/board.h"
#include "link/pci/pace.h"
#include "testing.h"

static void any_changed_bit_spoils_a_board(void **state)
{
    (void)state;
    struct slice_board board = {0};
    assert_false(board_is_whole(&board, sizeof board));
    board_seal(&board, sizeof board);
    for (size_t bit = 0; bit < 8 * sizeof board; bit++) {
        assert_true(board_is_whole(&board, sizeof board));
        ((uint8_t *)&board)[bit / 8] ^= 1 << bit % 8;
        assert_false(board_is_whole(&board, sizeof board));
        ((uint8_t *)&board)[bit / 8] ^= 1 << bit % 8;
    }
}

static void regions_divide_as_documented(void **state)
{
    (void)state;
    static const unsigned table[][4] = {
        {8, 1, 4, 2},        {64, 15, 4, 2},       {256, 15, 8, 134},   {512, 31, 8, 262},
        {1024, 31, 16, 524}, {2048, 63, 16, 1036}, {4096, 63, 32, 2072}};
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct host_board board;
        board_divide(&board, table[i][0] * MIB);
        assert_int_equal(board.slice_count, table[i][1]);
        assert_int_equal(board.slice_size, table[i][2] * MIB);
        struct heap heap = board_heap(&board, table[i][0] * MIB);
        assert_int_equal((heap.end - heap.first) * heap.unit_size, table[i][3] * MIB);
    }
}

static void slices_fit_a_region_of_any_size(void **state)
{
    (void)state;
    for (uint64_t size = SMALLEST_PCI_REGION; size < 9 * GIB; size += SLICE_UNIT) {
        struct host_board board;
        board_divide(&board, size);
        assert_in_range(board.slice_count, 1, MOST_SLICES);
        assert_int_equal(board.slice_size % SLICE_UNIT, 0);
        assert_true(board_slice_offset(&board, board.slice_count) <= size);
        struct heap heap = board_heap(&board, size);
        assert_true(heap.end <= MOST_LOANS && heap.end * heap.unit_size <= size);
        assert_true(heap.first == heap.end ||
                    heap.first * heap.unit_size >= board_slice_offset(&board, board.slice_count));
    }
}

static void silence_counts_only_the_time_that_was_watched(void **state)
{
    (void)state;
    struct pulse pulse = {0};
    pulse_check(&pulse, 7, 100 * SECOND);
    pulse_check(&pulse, 7, 100 * SECOND + 300 * MILLISECOND);
    assert_int_equal(pulse.silence, 300 * MILLISECOND);
    pulse_check(&pulse, 7, 200 * SECOND);
    assert_int_equal(pulse.silence, 1300 * MILLISECOND);
    pulse_check(&pulse, 8, 201 * SECOND);
    assert_int_equal(pulse.silence, 0);
}

static unsigned allowed_at(struct throttle *throttle, uint64_t now)
{
    unsigned count = 0;
    for (int i = 0; i < 100; i++)
        count += throttle_allows(throttle, now);
    return count;
}

static void a_throttle_saves_up_one_burst_at_most(void **state)
{
    (void)state;
    struct throttle throttle = {.interval = SECOND, .burst = 5};
    assert_int_equal(allowed_at(&throttle, 10 * SECOND), 5);
    assert_int_equal(allowed_at(&throttle, 12 * SECOND), 2);
    assert_int_equal(allowed_at(&throttle, 900 * SECOND), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_bit_spoils_a_board),
        cmocka_unit_test(regions_divide_as_documented),
        cmocka_unit_test(slices_fit_a_region_of_any_size),
        cmocka_unit_test(silence_counts_only_the_time_that_was_watched),
        cmocka_unit_test(a_throttle_saves_up_one_burst_at_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
