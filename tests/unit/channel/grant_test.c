#include "channel/grant.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "testing.h"

static int program, server;

static int connect_ends(void **state)
{
    (void)state;
    int ends[2] = {-1, -1};
    int status = socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    program = ends[0];
    server = ends[1];
    return status;
}

static void assert_refused(const char *part)
{
    struct channel channel;
    struct bus_address bus;
    struct error error;
    assert_false(grant_ask(program, clock_now() + 60 * SECOND, &channel, &bus, &error));
    close(server);
    if (!strstr(error.text, part))
        assert_string_equal(error.text, part);
}

static void memory_past_the_end_of_its_file_is_refused(void **state)
{
    (void)state;
    struct region region;
    struct error error;
    assert_true(region_create(&region, CHANNEL_SMALLEST_REGION, &error));
    region.offset = CHANNEL_PAGE;
    assert_true(grant_send(server, &region, 0, NULL));
    close(region.fd);
    assert_refused("past the end of its file");
}

static void a_refusal_without_a_reason_is_still_a_refusal(void **state)
{
    (void)state;
    grant_refuse(server, "");
    assert_refused(NO_REASON_GIVEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(memory_past_the_end_of_its_file_is_refused, connect_ends),
        cmocka_unit_test_setup(a_refusal_without_a_reason_is_still_a_refusal, connect_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
