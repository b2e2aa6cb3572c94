#include "generated/messages.h"
#include "testing.h"

/* Stream 7, target 0x1122334455667788, and the bytes "hi". */
static const uint8_t upload[] = {7,    0,    0, 0, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33,
                                 0x22, 0x11, 2, 0, 0,    0,    'h',  'i',  0};

static void a_message_is_laid_out_as_documented(void **state)
{
    (void)state;
    struct writer writer;
    write_header(&writer, MESSAGE_UPLOAD_SMALL, 0x0a0b);
    encode_upload_small_request(&writer,
                                &(struct upload_small_request){7, 0x1122334455667788, {"hi", 2}});
    assert_int_equal(writer.size, 22);
    assert_memory_equal(writer.head, "\x48\0\x0b\x0a\0\0", 6);
    assert_memory_equal(writer.head + 6, upload, 16);
    assert_memory_equal(writer.tail.data, "hi", 2);
}

static void only_the_exact_length_decodes(void **state)
{
    (void)state;
    for (size_t size = 0; size <= sizeof upload; size++) {
        struct reader reader = {.next = upload, .left = size};
        struct upload_small_request request;
        assert_int_equal(decode_upload_small_request(&reader, &request), size == 18);
    }
}

static void a_reply_never_overruns_the_callers_room(void **state)
{
    (void)state;
    char room[2] = {'x', 'x'};
    struct download_bulk_reply reply = {{room, 1}};
    struct reader reader = {.next = upload + 12, .left = 6};
    assert_false(decode_download_bulk_reply(&reader, &reply));
    assert_memory_equal(room, "xx", 2);

    reply.data.size = 2;
    reader = (struct reader){.next = upload + 12, .left = 6};
    assert_true(decode_download_bulk_reply(&reader, &reply));
    assert_memory_equal(room, "hi", 2);
}

static void text_is_always_terminated(void **state)
{
    (void)state;
    char text[4];
    read_text(&(struct reader){.next = (const uint8_t *)"abcd", .left = 4}, text, sizeof text);
    assert_string_equal(text, "abc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_laid_out_as_documented),
        cmocka_unit_test(only_the_exact_length_decodes),
        cmocka_unit_test(a_reply_never_overruns_the_callers_room),
        cmocka_unit_test(text_is_always_terminated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
