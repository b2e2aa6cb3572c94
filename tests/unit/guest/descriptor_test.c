/* A library's objects that live in the guest are known by their tags. */
#include "guest/descriptor.h"

#include "testing.h"

#define TAG DESCRIPTOR_TAG('t', 'o', 1)

static void a_new_one_is_zeroed_and_known_only_by_its_own_tag(void **state)
{
    (void)state;
    uint64_t *made = descriptor_new(TAG, 3 * sizeof *made);
    assert_memory_equal(made, ((uint64_t[]){TAG, 0, 0}), 3 * sizeof *made);
    assert_ptr_equal(descriptor_of(made, TAG), made);
    assert_null(descriptor_of(made, DESCRIPTOR_TAG('t', 'o', 2)));
    assert_null(descriptor_of(made, DESCRIPTOR_TAG('o', 't', 1)));
    descriptor_free(made);
    descriptor_free(NULL);
}

static void a_small_number_or_an_odd_address_is_not_followed(void **state)
{
    (void)state;
    static const volatile uintptr_t unmapped[] = {0, 8, 4088, 4097};
    for (size_t i = 0; i < sizeof unmapped / sizeof *unmapped; i++)
        assert_null(descriptor_of((void *)unmapped[i], TAG));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_one_is_zeroed_and_known_only_by_its_own_tag),
        cmocka_unit_test(a_small_number_or_an_odd_address_is_not_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
