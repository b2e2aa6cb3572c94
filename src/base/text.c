#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOT_UTF8 UINT32_MAX

struct character {
    uint32_t code; /* 0 at the end */
    size_t length;
};

/* Not mbrtowc, which follows a locale that belongs to the program. */
static struct character character_at(const char *text)
{
    static const uint32_t least[] = {[2] = 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (*bytes < 0x80)
        return (struct character){*bytes, 1};
    size_t length = (size_t)__builtin_clz(~((unsigned)*bytes << 24)), got = 1;
    if (length < 2 || length > 4)
        return (struct character){NOT_UTF8, 1};
    uint32_t code = *bytes & 0x7fU >> length;
    for (; got < length && bytes[got] >> 6 == 2; got++)
        code = code << 6 | (bytes[got] & 0x3f);
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return got == length && code >= least[length] && code <= 0x10ffff && !is_surrogate
               ? (struct character){code, length}
               : (struct character){NOT_UTF8, 1};
}

static bool reorders(uint32_t code)
{
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || reorders(code);
}

static bool is_blank(uint32_t code)
{
    return code == ' ' || (code >= '\t' && code <= '\r') || code == 0xa0 ||
           (code >= 0x2000 && code <= 0x200f) || reorders(code) || code == 0x202f ||
           code == 0x3000 || code == 0xfeff;
}

size_t text_blanks(const char *text)
{
    size_t count = 0;
    for (struct character next; is_blank((next = character_at(text + count)).code);)
        count += next.length;
    return count;
}

char *text_trim(char *text)
{
    text += text_blanks(text);
    char *end = text;
    for (char *at = text; *(at += text_blanks(at)); end = at)
        at += character_at(at).length;
    *end = '\0';
    return text;
}

char *text_unquote(char *text)
{
    text = text_trim(text);
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text_trim(text + 1);
}

static bool has_any(const char *text, bool (*is_sought)(uint32_t code))
{
    for (struct character next; (next = character_at(text)).code; text += next.length)
        if (is_sought(next.code))
            return true;
    return false;
}

static char *replace_all(char *text, bool (*is_sought)(uint32_t code))
{
    char *to = text;
    struct character next;
    for (const char *from = text; (next = character_at(from)).code; from += next.length) {
        if (is_sought(next.code))
            *to++ = next.code < 0x80 ? ' ' : '?';
        else
            to = (char *)memmove(to, from, next.length) + next.length;
    }
    *to = '\0';
    return text;
}

static bool is_malformed(uint32_t code)
{
    return code == NOT_UTF8;
}

static bool is_unsafe(uint32_t code)
{
    return is_malformed(code) || is_control(code);
}

bool text_has_controls(const char *text)
{
    return has_any(text, is_control);
}

bool text_is_plain(const char *text)
{
    return !has_any(text, is_unsafe);
}

struct utf8_path path_as_utf8(const char *path)
{
    struct utf8_path copy;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    replace_all(copy.text, is_malformed);
    return copy;
}

char *text_make_safe(char *text)
{
    return replace_all(text, is_unsafe);
}
