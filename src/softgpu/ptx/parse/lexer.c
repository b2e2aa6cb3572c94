#include "softgpu/ptx/parse/lexer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_ITEMS = 1 << 22
};

static const struct token end_token = {.text = "", .kind = TOKEN_END};

uint32_t lex_line_of(const char *text, const char *position)
{
    uint32_t line = 1;
    for (; (text = memchr(text, '\n', position - text)); text++)
        line++;
    return line;
}

bool lex_fail(struct lexer *lexer, const char *format, ...)
{
    if (lexer->status != PTX_OK)
        return false;
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *position = lexer->blamed ? lexer->blamed : lexer->rest;
    lexer->status = PTX_INVALID;
    lexer->token = end_token;
    return fail(lexer->error, "PTX line %u: %s", lex_line_of(lexer->text, position), cause);
}

bool lex_out_of_memory(struct lexer *lexer)
{
    if (lexer->status == PTX_OK) {
        lex_fail(lexer, "the host is out of memory");
        lexer->status = PTX_OUT_OF_MEMORY;
    }
    return false;
}

bool lex_grow(struct lexer *lexer, void *items, uint32_t count, uint32_t *capacity, size_t size)
{
    if (count < *capacity)
        return true;
    if (count >= MAX_ITEMS)
        return lex_fail(lexer, "the code is too large for the software device");
    uint32_t larger = count ? 2 * count : 16;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, larger * size);
    if (!memory)
        return lex_out_of_memory(lexer);
    memcpy(items, &memory, sizeof memory);
    *capacity = larger;
    return true;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_name_part(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

/* Returns its argument if no comment starts there. */
static const char *skip_comment(const char *at)
{
    if (at[0] == '/' && at[1] == '/')
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    for (at += 2; *at; at++)
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
    return at;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            at++;
        const char *after = skip_comment(at);
        if (after == at)
            return at;
        at = after;
    }
}

static const char *skip_string(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

static const char *skip_number(const char *start)
{
    bool decimal = !is_name_part(start[1]) || is_digit(start[1]) || start[0] != '0';
    const char *at = start + 1;
    while (is_name_part(*at) || *at == '.' ||
           (decimal && (*at == '-' || *at == '+') && (at[-1] | 0x20) == 'e'))
        at++;
    return at;
}

struct token lex_take(struct lexer *lexer)
{
    struct token taken = lexer->token;
    if (lexer->status != PTX_OK)
        return taken;
    const char *start = skip_blanks(lexer->rest), *end = start + (*start != '\0');
    enum token_kind kind = *start ? TOKEN_PUNCTUATION : TOKEN_END;
    if (is_digit(*start)) {
        kind = TOKEN_NUMBER;
        end = skip_number(start);
    } else if (*start == '"') {
        kind = TOKEN_STRING;
        end = skip_string(start);
    } else if (*start == '.' && is_name_part(start[1])) {
        kind = TOKEN_DIRECTIVE;
        start++;
        while (is_name_part(*end) || (end[0] == ':' && end[1] == ':'))
            end += *end == ':' ? 2 : 1;
    } else if (is_name_part(*start) || *start == '%') {
        kind = TOKEN_NAME;
        while (is_name_part(*end))
            end++;
    }
    lexer->token = (struct token){start, (uint32_t)(end - start), kind};
    lexer->rest = end;
    return taken;
}

void lex_start(struct lexer *lexer, const char *text, const char *position, struct error *error)
{
    *lexer = (struct lexer){.token = end_token, .text = text, .rest = position, .error = error};
    lex_take(lexer);
}

bool lex_accept(struct lexer *lexer, char punctuation)
{
    if (!lex_at(lexer, punctuation))
        return false;
    lex_take(lexer);
    return true;
}

bool lex_accept_directive(struct lexer *lexer, const char *name)
{
    if (lexer->token.kind != TOKEN_DIRECTIVE || !token_is(lexer->token, name))
        return false;
    lex_take(lexer);
    return true;
}

static void fail_expecting(struct lexer *lexer, const char *wanted)
{
    if (lexer->token.kind == TOKEN_END)
        lex_fail(lexer, "expected %s, but the text ends", wanted);
    else
        lex_fail(lexer, "expected %s, found \"%.*s\"", wanted, TOKEN_TEXT(lexer->token));
}

void lex_expect(struct lexer *lexer, char punctuation)
{
    if (!lex_accept(lexer, punctuation))
        fail_expecting(lexer, (char[]){'"', punctuation, '"', '\0'});
}

struct token lex_name(struct lexer *lexer)
{
    if (lexer->token.kind != TOKEN_NAME)
        fail_expecting(lexer, "a name");
    return lex_take(lexer);
}

/* Tables of these are most of the numbers in a module. A leading zero means another base. */
static bool parse_short_decimal(struct token token, uint64_t *value)
{
    if (token.length > 19 || (token.length > 1 && token.text[0] == '0'))
        return false;
    *value = 0;
    for (uint32_t i = 0; i < token.length; i++) {
        if (!is_digit(token.text[i]))
            return false;
        *value = *value * 10 + (uint64_t)(token.text[i] - '0');
    }
    return true;
}

static bool parse_number(struct token token, struct literal *literal)
{
    char text[80], *end;
    if (token.kind != TOKEN_NUMBER || token.length >= sizeof text)
        return false;
    if (parse_short_decimal(token, &literal->bits))
        return true;
    memcpy(text, token.text, token.length);
    text[token.length] = '\0';
    int prefix = text[0] == '0' ? text[1] | 0x20 : 0;
    errno = 0;
    if (prefix == 'f' || prefix == 'd') {
        *literal =
            (struct literal){strtoull(text + 2, &end, 16), prefix == 'f' ? TYPE_F32 : TYPE_F64};
        return !*end && token.length == 2 + type_bits(literal->type) / 4;
    }
    if (prefix != 'x' && strpbrk(text, ".eE")) {
        *literal = (struct literal){
            ptx_from_double(strtod(text, &end), (union options){.type = TYPE_F64}), TYPE_F64};
        return !*end;
    }
    literal->bits = prefix == 'b' ? strtoull(text + 2, &end, 2) : strtoull(text, &end, 0);
    return errno == 0 && !end[*end == 'U'];
}

struct literal lex_literal(struct lexer *lexer)
{
    bool negative = lex_accept(lexer, '-'), inverted = lex_accept(lexer, '~');
    struct literal literal = {.type = TYPE_S64};
    if (!parse_number(lexer->token, &literal))
        fail_expecting(lexer, "a number");
    lex_take(lexer);
    if (inverted)
        literal.bits = ~literal.bits;
    if (negative && literal.type == TYPE_S64)
        literal.bits = -literal.bits;
    else if (negative)
        literal.bits ^= UINT64_C(1) << (literal.type == TYPE_F32 ? 31 : 63);
    return literal;
}

uint64_t lex_count(struct lexer *lexer, uint64_t limit)
{
    struct literal literal = lex_literal(lexer);
    if (literal.type != TYPE_S64 || literal.bits > limit)
        lex_fail(lexer, "expected a whole number up to %llu", (unsigned long long)limit);
    return lexer->status == PTX_OK ? literal.bits : 0;
}

uint64_t literal_as(struct literal literal, enum type type)
{
    if (!type_is_float(type) || type_is_pair(type) || literal.type == type)
        return literal.bits;
    return ptx_convert(literal.bits, (union options){.type = type, .source = literal.type});
}

enum type token_type(struct token token)
{
    for (enum type type = TYPE_PRED; token.kind == TOKEN_DIRECTIVE && type < TYPE_COUNT; type++)
        if (token_is(token, ptx_types[type].name))
            return type;
    return TYPE_NONE;
}

void lex_skip_line(struct lexer *lexer)
{
    lexer->rest = strchrnul(lexer->rest, '\n');
    lex_take(lexer);
}

void lex_skip_past(struct lexer *lexer, char punctuation)
{
    while (lexer->token.kind != TOKEN_END && !lex_at(lexer, punctuation))
        lex_take(lexer);
    lex_expect(lexer, punctuation);
}

void lex_skip_braces(struct lexer *lexer)
{
    if (!lex_at(lexer, '{')) {
        fail_expecting(lexer, "\"{\"");
        return;
    }
    const char *at = lexer->rest;
    for (size_t depth = 1; depth;) {
        at = strpbrk(at, "{}/\"");
        if (!at) {
            lex_fail(lexer, "this \"{\" is never closed");
            return;
        }
        depth += (*at == '{') - (*at == '}');
        const char *after = *at == '"' ? skip_string(at) : skip_comment(at);
        at = after == at ? at + 1 : after;
    }
    lexer->rest = at;
    lex_take(lexer);
}
