#include "base/switches.h"

#include <string.h>

#include "testing.h"

static unsigned parsed(const char *names)
{
    unsigned shortcuts;
    struct error error;
    assert_true(shortcuts_parse(names, &shortcuts, &error));
    return shortcuts;
}

static void names_select_their_shortcuts(void **state)
{
    (void)state;
    assert_int_equal(parsed(NULL), 0);
    assert_int_equal(parsed(" ,"), 0);
    assert_int_equal(parsed("queue, lazy-load"), SHORTCUT_QUEUE | SHORTCUT_LAZY_LOAD);
    assert_int_equal(parsed("spin zero-copy"), SHORTCUT_SPIN | SHORTCUT_ZERO_COPY);
    assert_int_equal(parsed("all"), 0x1ff);
}

static void an_unknown_name_is_quoted(void **state)
{
    (void)state;
    unsigned shortcuts;
    struct error error;
    assert_false(shortcuts_parse("queue,spi", &shortcuts, &error));
    assert_non_null(strstr(error.text, "\"spi\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_select_their_shortcuts),
        cmocka_unit_test(an_unknown_name_is_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
