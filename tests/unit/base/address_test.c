/* Addresses are only parsed here: nothing is opened. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/address.h"
#include "testing.h"

static struct address parsed(const char *text)
{
    struct address address;
    struct error error;
    if (!address_parse(text, &address, &error))
        fail_msg("%s", error.text);
    return address;
}

static void each_form_gives_its_parts(void **state)
{
    (void)state;
    struct address address = parsed("unix:/run/a b:c.sock");
    assert_int_equal(address.kind, ADDRESS_UNIX);
    assert_string_equal(address.local.sun_path, "/run/a b:c.sock");

    address = parsed("vsock:3:70000");
    assert_int_equal(address.kind, ADDRESS_VSOCK);
    assert_int_equal(address.cid, 3);
    assert_int_equal(address.port, 70000);

    address = parsed("tls://[fe80::1%eth0]:65535");
    assert_int_equal(address.kind, ADDRESS_TLS);
    assert_string_equal(address.host, "fe80::1%eth0");
    assert_int_equal(address.port, 65535);

    address = parsed("pci:0000:00:05.0");
    assert_int_equal(address.kind, ADDRESS_PCI);
    assert_string_equal(address_path(&address), "0000:00:05.0");
}

static void spellings_of_one_address_become_one_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"vsock:03:0052", "vsock:3:52"},
        {"tls://GPU-Host.example:07443", "tls://gpu-host.example:7443"},
        {"tls://[0:0:0:0:0:0:0:1]:1", "tls://[::1]:1"},
        {"tls://[2001:DB8::0A]:1", "tls://[2001:db8::a]:1"},
        {" unix:/a b \r\n", "unix:/a b"},
        {"\ufeffUNIX: /A\u00a0", "unix:/A"},
        {"'tls://host:1'", "tls://host:1"},
        {"pci:\"/a,b\"", "pci:/a,b"},
        {"unix:~/a", "unix:/home/user/a"},
        {"unix:./~a", "unix:./~a"},
    };
    setenv("HOME", "/home/user", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address = parsed(cases[i][0]);
        assert_string_equal(address.text, cases[i][1]);
    }
}

static void a_mistake_is_told_the_right_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "unix:PATH, vsock"},
        {"/run/vgpu.sock", "unix:PATH, vsock"},
        {"tcp://host:1", "tls://HOST"},
        {"unix:", "unix:PATH"},
        {"unix:/a\rb", "line break"},
        {"pci:", "pci:auto"},
        {"vsock:3", "CID:PORT"},
        {"vsock::1", "CID:PORT"},
        {"vsock:-1:1", "CID:PORT"},
        {"vsock:4294967295:1", "CID:PORT"},
        {"vsock:3:1x", "CID:PORT"},
        {"vsock:18446744073709551619:1", "CID:PORT"},
        {"tls://host", "HOST:PORT"},
        {"tls://host:0", "1 to 65535"},
        {"tls://h:65536", "1 to 65535"},
        {"tls://[::1]", "HOST:PORT"},
        {"tls://:1", "a name"},
        {"tls://::1:7443", "brackets"},
        {"tls://[]:1", "brackets"},
        {"tls://[:1", "brackets"},
        {"tls://[host]:1", "brackets"},
        {"tls://user@host:1", "a name"},
        {"unix:/a,unix:/b", "several"},
        {"pci:/a tls://h:1", "several"},
        {"unix:/a, /b", "several"},
        {"tls://a:1;tls://b:1", "several"},
        {"unix:~other/a", "expanded"},
        {"unix:$HOME/a", "expanded"},
        {"unix:@a", "abstract"},
        {"unix:unix:/a", "two prefixes"},
        {"unix:/a,", "separator"},
        {"unix:/a # b", "comment"},
        {"unix:/a,tcp://b:1", "several"},
        {"pci:/a,size=512M", "no options"},
        {"unix:/a\302\233b", "control character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        struct error error = {"accepted"};
        if (address_parse(cases[i][0], &address, &error) || !strstr(error.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error.text);
    }
}

static void a_long_address_is_refused_rather_than_cut(void **state)
{
    (void)state;
    static const struct {
        const char *start, *end;
        int length;
    } cases[] = {{"unix:/", "", 107}, {"tls://", ":1", 256}, {"pci:/", "", 395}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int spare = 0; spare < 2; spare++) {
            char text[512];
            snprintf(text, sizeof text, "%s%0*d%s", cases[i].start, cases[i].length - spare, 0,
                     cases[i].end);
            struct address address;
            struct error error;
            assert_int_equal(address_parse(text, &address, &error), spare);
        }
    }
}

static void the_host_gets_absolute_paths_and_no_guest_devices(void **state)
{
    (void)state;
    struct address address;
    struct error error;
    assert_int_equal(chdir("/dev"), 0);
    assert_true(address_parse_for_host("pci:shm/vm1", &address, &error));
    assert_string_equal(address.text, "pci:/dev/shm/vm1");
    assert_true(address_parse_for_host("unix:a", &address, &error));
    assert_string_equal(address.local.sun_path, "/dev/a");
    assert_false(address_parse_for_host("pci:auto", &address, &error));
    assert_false(address_parse_for_host("pci:0000:00:05.0", &address, &error));
    assert_non_null(strstr(error.text, "for the agent in a VM"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_parts),
        cmocka_unit_test(spellings_of_one_address_become_one_text),
        cmocka_unit_test(a_mistake_is_told_the_right_form),
        cmocka_unit_test(a_long_address_is_refused_rather_than_cut),
        cmocka_unit_test(the_host_gets_absolute_paths_and_no_guest_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
