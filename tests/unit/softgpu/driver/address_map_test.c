#include "softgpu/driver/memory/address_map.h"

#include "testing.h"

enum {
    SLOTS = 24,
    SIZE = 16,
    BASE = 4096,
};

static uint8_t bytes[SLOTS * SIZE + 1];
static struct region model[SLOTS]; /* an empty slot has no size */

static bool continues(int slot)
{
    const struct region *first = &model[slot], *second = first + 1;
    return first->size && second->size && first->access == second->access &&
           first->host + SIZE == second->host;
}

static void assert_span_at(int slot)
{
    struct ptx_span span;
    bool found = address_map_resolve(NULL, BASE + slot * SIZE + 3, &span);
    assert_int_equal(found, model[slot].size && model[slot].access);
    if (!found)
        return;
    int first = slot, last = slot;
    while (first > 0 && continues(first - 1))
        first--;
    while (last < SLOTS - 1 && continues(last))
        last++;
    assert_int_equal(span.address, model[first].address);
    assert_int_equal(span.size, (last - first + 1) * SIZE);
    assert_ptr_equal(span.host, model[first].host);
    assert_int_equal(span.writable, model[slot].access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

static void change(uint64_t bits)
{
    static const CUmemAccess_flags rights[] = {
        CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READ,
        CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAccess_flags access = rights[(bits >> 8) % 4];
    int slot = (int)((bits >> 16) % SLOTS), count = 1 + (int)((bits >> 32) % (SLOTS - slot));
    struct region *region = &model[slot];
    if (!region->size) {
        uint8_t *host = bytes + slot * SIZE + (bits % 8 == 0);
        *region = (struct region){BASE + slot * SIZE, SIZE, host, .access = access};
        assert_true(address_map_insert(region));
    } else if (bits % 3 == 0) {
        address_map_remove(region->address);
        region->size = 0;
    } else {
        address_map_protect(region->address, count * SIZE, access);
        for (int i = 0; i < count; i++)
            region[i].access = access;
    }
}

static void a_span_is_the_longest_run_of_like_neighbours_after_any_change(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int step = 0; step < 5000; step++) {
        change(test_random(&seed));
        for (int slot = 0; slot < SLOTS; slot++)
            assert_span_at(slot);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_is_the_longest_run_of_like_neighbours_after_any_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
