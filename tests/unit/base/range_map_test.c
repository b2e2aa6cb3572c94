#include "base/range_map.h"

#include <string.h>

#include "testing.h"

enum {
    BASE = 4096,
    LENGTH = 2048
};

/* First fit by brute force over a map of bytes. 0 if there is no room. */
static uint64_t lowest_fit(const bool *used, uint64_t size, uint64_t alignment)
{
    for (uint64_t start = 0; start + size <= LENGTH; start += alignment)
        if (!memchr(used + start, true, size))
            return BASE + start;
    return 0;
}

static void placing_agrees_with_brute_force_first_fit(void **state)
{
    (void)state;
    struct range ranges[100] = {0};
    bool used[LENGTH] = {0};
    struct range_map map = {0};
    uint64_t seed = 1, refusals = 0;
    for (int step = 0; step < 20000; step++) {
        struct range *range = &ranges[test_random(&seed) % COUNT_OF(ranges)];
        if (range->size) {
            assert_ptr_equal(range_map_at(&map, range->start), range);
            range_map_remove(&map, range);
            memset(used + (range->start - BASE), false, range->size);
            range->size = 0;
            continue;
        }
        uint64_t alignment = UINT64_C(1) << test_random(&seed) % 6;
        range->size = 1 + test_random(&seed) % 90;
        uint64_t expected = lowest_fit(used, range->size, alignment);
        assert_int_equal(range_map_place(&map, range, BASE, LENGTH, alignment), expected != 0);
        if (!expected) {
            range->size = 0;
            refusals++;
            continue;
        }
        assert_int_equal(range->start, expected);
        memset(used + (expected - BASE), true, range->size);
    }
    assert_true(refusals > 0);
}

static void look_ups_respect_both_edges(void **state)
{
    (void)state;
    struct range_map map = {0};
    struct range range = {.start = 100, .size = 10};
    range_map_insert(&map, &range);
    assert_null(range_map_overlap(&map, 90, 10));
    assert_ptr_equal(range_map_overlap(&map, 90, 11), &range);
    assert_ptr_equal(range_map_overlap(&map, 109, 1), &range);
    assert_null(range_map_overlap(&map, 110, UINT64_MAX));
    assert_ptr_equal(range_map_next(&map, 0), &range);
    assert_null(range_map_at(&map, 101));
}

static void impossible_sizes_find_no_place(void **state)
{
    (void)state;
    struct range_map map = {0};
    assert_false(range_map_place(&map, &(struct range){.size = 0}, BASE, LENGTH, 1));
    assert_false(range_map_place(&map, &(struct range){.size = UINT64_MAX}, BASE, LENGTH, 1));
    assert_false(range_map_place(&map, &(struct range){.size = 1}, BASE, LENGTH, GIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placing_agrees_with_brute_force_first_fit),
        cmocka_unit_test(look_ups_respect_both_edges),
        cmocka_unit_test(impossible_sizes_find_no_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
