#include "host/worker/cuda/modules/image.h"

#include <string.h>

#include "testing.h"

static void only_so_much_is_loaded_at_a_time(void **state)
{
    (void)state;
    /* A fatbin whose one entry, of PTX, is said to unpack from zstd to 1 GiB. */
    uint64_t words[] = {
        UINT64_C(0x00100001BA55ED50), 64, 1 | UINT64_C(64) << 32, 0, 0, 0, 0, 0x8000, 0, GIB};
    const struct buffer image = {(uint8_t *)words, sizeof words, sizeof words};
    uint64_t weight;
    struct error error;
    assert_int_equal(image_admit(&image, &weight, &error), CUDA_SUCCESS);
    assert_int_equal(image_admit(&image, &weight, &error), CUDA_SUCCESS);
    assert_int_equal(image_admit(&image, &weight, &error), CUDA_ERROR_OUT_OF_MEMORY);
    assert_non_null(strstr(error.text, "over 2 GiB of modules at once"));
    image_retire(weight);
    assert_int_equal(image_admit(&image, &weight, &error), CUDA_SUCCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_so_much_is_loaded_at_a_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
