#include "base/fatbin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "testing.h"

enum {
    ENTRY_SIZE = 72,
    ARCH_ONLY = 0x100000,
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
        cmocka_unit_test(a_wrapped_entry_is_a_fatbin_of_its_own),
        cmocka_unit_test(damage_never_leads_outside_the_image),
        cmocka_unit_test(a_cubin_ends_with_its_last_section),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
