/* Text as users type and paste it, and as it may be shown on a terminal. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* The bytes of blanks at its start, including the invisible ones that pasting brings. */
size_t text_blanks(const char *text);

/* Cuts the blanks off its end, and returns where it starts without them. */
char *text_trim(char *text);

/* The same, and then for a pair of quotes that no shell has taken away. */
char *text_unquote(char *text);

/* Whether it has a control character, or one that breaks or reorders a line. */
bool text_has_controls(const char *text);

/* Whether it is UTF-8 with none of those. */
bool text_is_plain(const char *text);

struct utf8_path {
    char text[PATH_MAX];
};

/* A copy with '?' for each byte that is not UTF-8, so that JSON can hold it. */
struct utf8_path path_as_utf8(const char *path);

/* Makes it plain, with '?' as above and a space for each of ASCII's controls. Returns the text. */
char *text_make_safe(char *text);
