#include "base/visible.h"

#include "testing.h"

/* The ordinals as digits, or "refused". */
static const char *shown(const char *setting)
{
    static const uint8_t first[16] = {0xaa, 0x11}, second[16] = {0xaa, 0x22},
                         third[16] = {0xbc, 0x33};
    uint32_t ordinals[3];
    int count = visible_devices(setting, (const uint8_t *[]){first, second, third}, 3, ordinals);
    if (count < 0)
        return "refused";
    static char digits[8];
    for (int i = 0; i < count; i++)
        digits[i] = (char)('0' + ordinals[i]);
    digits[count] = '\0';
    return digits;
}

static void indexes_select_and_order_devices(void **state)
{
    (void)state;
    assert_string_equal(shown(NULL), "012");
    assert_string_equal(shown(""), "");
    assert_string_equal(shown("2, 0"), "20");
    assert_string_equal(shown("1,"), "1");
}

static void the_list_ends_at_the_first_bad_entry(void **state)
{
    (void)state;
    assert_string_equal(shown("0,2,-1,1"), "02");
    assert_string_equal(shown("3,0"), "");
    assert_string_equal(shown("1,none,0"), "1");
    assert_string_equal(shown("1,0,1"), "refused");
}

static void a_uuid_may_be_cut_to_any_unique_prefix(void **state)
{
    (void)state;
    assert_string_equal(shown("GPU-aa220000-0000-0000-0000-000000000000"), "1");
    assert_string_equal(shown("GPU-b,GPU-AA1"), "20");
    assert_string_equal(shown("GPU-aa"), "");
    assert_string_equal(shown("GPU-aa220000-0000-0000-0000-0000000000000"), "1");
    assert_string_equal(shown("GPU-aa220000-0000-0000-0000-000000000001"), "");
    assert_string_equal(shown("GPU-a-a2200000"), "1");
    assert_string_equal(shown("GPU-bx"), "");
    assert_string_equal(shown("gpu-b"), "");
}

static void a_uuid_may_start_with_mig(void **state)
{
    (void)state;
    assert_string_equal(shown("MIG-aa220000-0000-0000-0000-000000000000"), "1");
    assert_string_equal(shown("MIG-b,GPU-aa1"), "20");
    assert_string_equal(shown("MIG-b,GPU-b"), "refused");
    assert_string_equal(shown("MIG-"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indexes_select_and_order_devices),
        cmocka_unit_test(the_list_ends_at_the_first_bad_entry),
        cmocka_unit_test(a_uuid_may_be_cut_to_any_unique_prefix),
        cmocka_unit_test(a_uuid_may_start_with_mig),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
