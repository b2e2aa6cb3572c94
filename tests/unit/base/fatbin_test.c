#include "base/fatbin.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "testing.h"

enum {
    ENTRY_SIZE = 72,
    ARCH_ONLY = 0x100000,
    FAMILY_ONLY = 0x200000,
    BOTH = IMAGE_PTX | IMAGE_CUBIN
};

struct fatbin {
    uint8_t bytes[FATBIN_HEADER_SIZE + 8 * ENTRY_SIZE];
    size_t size;
};

static void put(struct fatbin *fatbin, size_t offset, uint64_t value, size_t size)
{
    memcpy(fatbin->bytes + offset, &value, size);
}

static void add(struct fatbin *fatbin, enum image_kind kind, unsigned arch, uint64_t flags)
{
    size_t at = fatbin->size ? fatbin->size : FATBIN_HEADER_SIZE;
    put(fatbin, at, kind, 2);
    put(fatbin, at + 4, 64, 4);
    put(fatbin, at + 8, ENTRY_SIZE - 64, 8);
    put(fatbin, at + 28, arch, 4);
    put(fatbin, at + 40, flags, 8);
    fatbin->size = at + ENTRY_SIZE;
    put(fatbin, 0, UINT64_C(0x00100001BA55ED50), 8);
    put(fatbin, 8, fatbin->size - FATBIN_HEADER_SIZE, 8);
}

/* The chosen entry's index, or -1. */
static int choice(const struct fatbin *fatbin, unsigned arch, unsigned kinds)
{
    struct fatbin_entry entry;
    struct error error;
    if (fatbin_choose(fatbin->bytes, fatbin->size, arch, kinds, &entry, &error) != FATBIN_FOUND)
        return -1;
    return (int)((entry.start - fatbin->bytes) / ENTRY_SIZE);
}

static void each_device_gets_the_image_that_suits_it(void **state)
{
    (void)state;
    struct fatbin fatbin = {0};
    add(&fatbin, IMAGE_PTX, 75, 0);
    add(&fatbin, IMAGE_CUBIN, 80, 0);
    add(&fatbin, IMAGE_PTX, 86, 0);
    add(&fatbin, IMAGE_PTX, 90, ARCH_ONLY);
    add(&fatbin, IMAGE_PTX, 90, 0);
    assert_int_equal(choice(&fatbin, 70, BOTH), -1);
    assert_int_equal(choice(&fatbin, 75, BOTH), 0);
    assert_int_equal(choice(&fatbin, 89, BOTH), 1);
    assert_int_equal(choice(&fatbin, 89, IMAGE_PTX), 2);
    assert_int_equal(choice(&fatbin, 90, BOTH), 3);
    assert_int_equal(choice(&fatbin, 90, IMAGE_PTX), 4);
    assert_int_equal(choice(&fatbin, 120, BOTH), 4);
}

/* The architectures that would be sent such an entry. */
static const char *takers(enum image_kind kind, unsigned arch, uint64_t flags)
{
    static const unsigned devices[] = {50, 52, 53, 60, 61,  62,  70,  72,  75,  80, 86,
                                       87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
    static char text[128];
    struct fatbin fatbin = {0};
    add(&fatbin, kind, arch, flags);
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (choice(&fatbin, devices[i], BOTH) == 0)
            length += snprintf(text + length, sizeof text - length, " %u", devices[i]);
    return length ? text + 1 : "";
}

/* The lists are the targets for which nvlink, of CUDA 12.9 or 13.0, takes each cubin. */
static void machine_code_runs_on_later_members_of_its_family(void **state)
{
    (void)state;
    static const struct {
        unsigned arch;
        const char *takers;
    } cubins[] = {
        {50, "50 52"},    {52, "52"},    {53, "53"},   {60, "60 61"}, {61, "61"},
        {62, "62"},       {70, "70 75"}, {72, "72"},   {75, "75"},    {80, "80 86 89"},
        {86, "86 89"},    {87, "87"},    {88, "88"},   {89, "89"},    {90, "90"},
        {100, "100 103"}, {101, "101"},  {103, "103"}, {110, "110"},  {120, "120 121"},
        {121, "121"},
    };
    for (size_t i = 0; i < COUNT_OF(cubins); i++)
        assert_string_equal(takers(IMAGE_CUBIN, cubins[i].arch, 0), cubins[i].takers);
    assert_string_equal(takers(IMAGE_CUBIN, 100, FAMILY_ONLY), "100 103");
    assert_string_equal(takers(IMAGE_CUBIN, 101, FAMILY_ONLY), "101");
    assert_string_equal(takers(IMAGE_CUBIN, 100, ARCH_ONLY), "100");
    assert_string_equal(takers(IMAGE_CUBIN, 120, ARCH_ONLY), "120");
}

static void ptx_runs_on_all_later_devices_unless_its_target_is_specific(void **state)
{
    (void)state;
    assert_string_equal(takers(IMAGE_PTX, 87, 0), "87 88 89 90 100 101 103 110 120 121");
    assert_string_equal(takers(IMAGE_PTX, 100, FAMILY_ONLY), "100 103");
    assert_string_equal(takers(IMAGE_PTX, 101, FAMILY_ONLY), "101");
    assert_string_equal(takers(IMAGE_PTX, 120, FAMILY_ONLY), "120 121");
    assert_string_equal(takers(IMAGE_PTX, 120, ARCH_ONLY), "120");
}

static void code_for_tegra_is_passed_over_though_it_is_nearer(void **state)
{
    (void)state;
    struct fatbin fatbin = {0};
    add(&fatbin, IMAGE_PTX, 80, 0);
    add(&fatbin, IMAGE_CUBIN, 86, 0);
    add(&fatbin, IMAGE_CUBIN, 87, 0);
    assert_int_equal(choice(&fatbin, 87, BOTH), 2);
    assert_int_equal(choice(&fatbin, 88, BOTH), 0);
    assert_int_equal(choice(&fatbin, 89, BOTH), 1);
}

static void hardware_gets_the_nearest_and_then_the_most_specific_target(void **state)
{
    (void)state;
    for (enum image_kind kind = IMAGE_PTX; kind <= IMAGE_CUBIN; kind++) {
        struct fatbin fatbin = {0};
        add(&fatbin, kind, 100, 0);
        add(&fatbin, kind, 100, FAMILY_ONLY);
        add(&fatbin, kind, 100, ARCH_ONLY);
        assert_int_equal(choice(&fatbin, 100, BOTH), 2);
        assert_int_equal(choice(&fatbin, 103, BOTH), 1);
        add(&fatbin, kind, 103, 0);
        assert_int_equal(choice(&fatbin, 103, BOTH), 3);
    }
}

static void a_wrapped_entry_is_a_fatbin_of_its_own(void **state)
{
    (void)state;
    struct fatbin one = {0}, wrapped = {.size = FATBIN_HEADER_SIZE + ENTRY_SIZE};
    add(&one, IMAGE_PTX, 80, 0);
    struct fatbin_entry entry;
    struct error error;
    assert_int_equal(fatbin_choose(one.bytes, one.size, 90, BOTH, &entry, &error), FATBIN_FOUND);
    fatbin_wrap(&entry, wrapped.bytes);
    memcpy(wrapped.bytes + FATBIN_HEADER_SIZE, entry.start, entry.size);
    assert_memory_equal(wrapped.bytes, one.bytes, one.size);
}

static void damage_never_leads_outside_the_image(void **state)
{
    (void)state;
    struct fatbin fatbin = {0};
    add(&fatbin, IMAGE_PTX, 80, 0);
    add(&fatbin, IMAGE_PTX, 90, 0);
    uint64_t seed = 7;
    for (int round = 0; round < 20000; round++) {
        size_t size = round % 2 ? fatbin.size : 1 + test_random(&seed) % fatbin.size;
        uint8_t *image = malloc(size);
        memcpy(image, fatbin.bytes, size);
        image[test_random(&seed) % size] = test_random(&seed);
        struct fatbin_entry entry;
        struct error error;
        if (fatbin_choose(image, size, 90, BOTH, &entry, &error) == FATBIN_FOUND)
            assert_true(range_within(entry.payload - image, entry.payload_size, 0, size));
        free(image);
    }
}

static void a_cubin_ends_with_its_last_section(void **state)
{
    (void)state;
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
    } cubin = {
        {.e_ident = ELFMAG, .e_shoff = sizeof(Elf64_Ehdr), .e_shnum = 2},
        {{.sh_type = SHT_PROGBITS, .sh_offset = 500, .sh_size = 20},
         {.sh_type = SHT_NOBITS, .sh_offset = 520, .sh_size = 9000}},
    };
    assert_true(cubin_is(&cubin));
    assert_int_equal(cubin_size(&cubin, 520), 520);
    assert_int_equal(cubin_size(&cubin, 519), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_device_gets_the_image_that_suits_it),
        cmocka_unit_test(machine_code_runs_on_later_members_of_its_family),
        cmocka_unit_test(ptx_runs_on_all_later_devices_unless_its_target_is_specific),
        cmocka_unit_test(code_for_tegra_is_passed_over_though_it_is_nearer),
        cmocka_unit_test(hardware_gets_the_nearest_and_then_the_most_specific_target),
        cmocka_unit_test(a_wrapped_entry_is_a_fatbin_of_its_own),
        cmocka_unit_test(damage_never_leads_outside_the_image),
        cmocka_unit_test(a_cubin_ends_with_its_last_section),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
