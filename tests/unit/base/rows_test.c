#include "base/rows.h"

#include "testing.h"

static void extent_runs_from_first_byte_to_last(void **state)
{
    (void)state;
    assert_int_equal(rows_extent(&(struct rows){64, 10, 4, 3}), 24);
    assert_int_equal(rows_extent(&(struct rows){64, 0, 4, 1}), 4);
}

static void empty_overlapping_and_wrapping_rows_have_no_extent(void **state)
{
    (void)state;
    const struct rows bad[] = {
        {64, 10, 0, 3},
        {64, 10, 4, 0},
        {64, 3, 4, 2},
        {64, UINT64_C(1) << 63, 4, 3},
        {UINT64_MAX - 2, 4, 4, 1},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(rows_extent(&bad[i]), 0);
}

static void pieces_of_any_limit_cover_the_rows_in_order(void **state)
{
    (void)state;
    const char text[] = "abcde..fghij..klmno";
    struct rows rows = {(uintptr_t)text, 7, 5, 3};
    for (uint64_t limit = 1; limit <= 16; limit++) {
        char packed[16] = "";
        for (uint64_t offset = 0; offset < rows_size(&rows);) {
            struct rows piece = rows_piece(&rows, offset, limit);
            assert_in_range(rows_size(&piece), 1, limit);
            rows_gather(&piece, packed + offset);
            offset += rows_size(&piece);
        }
        assert_string_equal(packed, "abcdefghijklmno");
    }
}

static void scattering_leaves_the_padding_alone(void **state)
{
    (void)state;
    char text[] = "........";
    rows_scatter(&(struct rows){(uintptr_t)text, 3, 2, 3}, "abcdef");
    assert_string_equal(text, "ab.cd.ef");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(extent_runs_from_first_byte_to_last),
        cmocka_unit_test(empty_overlapping_and_wrapping_rows_have_no_extent),
        cmocka_unit_test(pieces_of_any_limit_cover_the_rows_in_order),
        cmocka_unit_test(scattering_leaves_the_padding_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
