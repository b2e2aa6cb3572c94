#include <string.h>

#include "link/stream/key.h"
#include "testing.h"

#define FIRST_HALF "000102030405060708090a0b0c0d0e0f"
#define SECOND_HALF "101112131415161718191a1b1c1d1e1f"
#define LINE "vgpu-key-1:vm-1:" FIRST_HALF SECOND_HALF

static void assert_reads_as_the_line(const char *bytes, size_t size)
{
    struct key key;
    struct error error;
    assert_true(key_parse(bytes, size, &key, &error));
    assert_string_equal(key.tenant, "vm-1");
    for (size_t i = 0; i < sizeof key.secret; i++)
        assert_int_equal(key.secret[i], i);
    char text[KEY_TEXT_SIZE];
    key_format(&key, text);
    assert_string_equal(text, LINE);
}

static void a_key_survives_editors_and_mail(void **state)
{
    (void)state;
    static const char *const files[] = {
        LINE,
        LINE "\r\n",
        "\xef\xbb\xbf" LINE "\n",
        "\n\t " LINE " \xc2\xa0\n\n\x1a",
        "vgpu-key-1:vm-1:" FIRST_HALF "\r\n  " SECOND_HALF,
        "vgpu-key-1:vm-1:" FIRST_HALF "101112131415161718191A1B1C1D1E1F",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_reads_as_the_line(files[i], strlen(files[i]));

    char utf16[2 * sizeof LINE] = "\xff\xfe";
    for (size_t i = 0; i < strlen(LINE); i++)
        utf16[2 + 2 * i] = LINE[i];
    assert_reads_as_the_line(utf16, sizeof utf16);
}

static void a_damaged_key_is_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \n", "is empty"},
        {"-----BEGIN PRIVATE KEY-----", "does not hold a vgpu key"},
        {"vgpu-key-2:vm-1:" FIRST_HALF SECOND_HALF, "newer format"},
        {"vgpu-key-", "cut short"},
        {"vgpu-key-1:vm-1", "cut short"},
        {"vgpu-key-1:vm-1:" FIRST_HALF, "cut short"},
        {"vgpu-key-1::" FIRST_HALF SECOND_HALF, "damaged"},
        {"vgpu-key-1:vm-1:" FIRST_HALF "1O1112131415161718191a1b1c1d1e1f", "damaged"},
        {LINE "\n" LINE "\n" LINE, "other text"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct key key;
        struct error error = {"accepted"};
        if (key_parse(cases[i][0], strlen(cases[i][0]), &key, &error) ||
            !strstr(error.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error.text);
    }
}

static void the_longest_name_fits_in_a_key(void **state)
{
    (void)state;
    char name[TENANT_NAME_SIZE + 1] = {0}, text[KEY_TEXT_SIZE];
    struct key made, read;
    struct error error;
    memset(name, 'n', TENANT_NAME_SIZE);
    assert_false(key_generate(name, &made, &error));
    assert_true(key_generate(name + 1, &made, &error));
    key_format(&made, text);
    assert_true(key_parse(text, strlen(text), &read, &error));
    assert_memory_equal(&made, &read, sizeof made);
}

static void a_key_given_in_place_of_its_file_is_not_echoed(void **state)
{
    (void)state;
    struct key key;
    struct error error;
    assert_false(key_read(LINE, &key, &error));
    assert_non_null(strstr(error.text, "a file's name"));
    assert_null(strstr(error.text, FIRST_HALF));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_survives_editors_and_mail),
        cmocka_unit_test(a_damaged_key_is_refused_with_the_cause),
        cmocka_unit_test(the_longest_name_fits_in_a_key),
        cmocka_unit_test(a_key_given_in_place_of_its_file_is_not_echoed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
