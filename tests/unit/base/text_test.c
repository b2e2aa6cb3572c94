#include <stdio.h>

#include "base/text.h"
#include "base/util.h"
#include "testing.h"

static void assert_becomes(char *(*change)(char *text), const char *before, const char *after)
{
    char text[64];
    snprintf(text, sizeof text, "%s", before);
    assert_string_equal(change(text), after);
}

static void only_the_blanks_and_quotes_round_a_text_go(void **state)
{
    (void)state;
    assert_becomes(text_trim, "\t a  b\u00e0\u00a0\u200b\r\n", "a  b\u00e0");
    assert_becomes(text_trim, " \ufeff ", "");
    assert_becomes(text_trim, "caf\351 ", "caf\351");
    assert_becomes(text_unquote, " \" a \"\r", "a");
    assert_becomes(text_unquote, "\"a'", "\"a'");
    assert_becomes(text_unquote, "'", "'");
}

static void nothing_that_drives_a_terminal_is_shown(void **state)
{
    (void)state;
    /* In bytes: C1's CSI, a right-to-left override with its end, and a line separator. */
    static const char *const cases[][2] = {
        {"a\033[2J\177", "a [2J "},
        {"a\302\2332J", "a?2J"},
        {"a\342\200\256b\342\200\254", "a?b?"},
        {"a\342\200\250", "a?"},
        {"\233caf\351", "?caf?"},
        {"\300\233\355\240\200\364\220\200\200\377", "??????????"},
        {"cut \342\202", "cut ??"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(text_is_plain(cases[i][0]));
        assert_becomes(text_make_safe, cases[i][0], cases[i][1]);
    }
}

static void text_in_any_script_stays_as_it_is(void **state)
{
    (void)state;
    const char *text = "caf\u00e9 \u05e9\u200f \u6f22 \U0001f469\u200d\U0001f4bb";
    assert_true(text_is_plain(text));
    assert_becomes(text_make_safe, text, text);
    assert_string_equal(path_as_utf8("\302\233\351").text, "\302\233?");
    assert_false(text_has_controls("caf\351"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_blanks_and_quotes_round_a_text_go),
        cmocka_unit_test(nothing_that_drives_a_terminal_is_shown),
        cmocka_unit_test(text_in_any_script_stays_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
