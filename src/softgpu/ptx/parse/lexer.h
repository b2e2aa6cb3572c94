/*
 * Splits PTX into tokens, which point into the module's text. The first failure sticks, and from
 * then on the text seems to have ended, so that a parser reads straight through and checks once.
 */
#pragma once

#include <string.h>

#include "softgpu/ptx/ptx.h"
#include "softgpu/ptx/types.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_DIRECTIVE, /* ".global"; its text leaves out the dot */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_PUNCTUATION,
};

struct token {
    const char *text;
    uint32_t length;
    enum token_kind kind;
};

/* For "%.*s". */
#define TOKEN_TEXT(token) (int)min_u64((token).length, 200), (token).text

struct lexer {
    struct token token; /* the next one to be taken */
    const char *text, *rest;
    const char *blamed; /* where a failure is reported, if not at the next token */
    enum ptx_status status;
    struct error *error;
};

/* Its type is S64, F32 or F64. */
struct literal {
    uint64_t bits;
    enum type type;
};

/* A growing array, which its holder frees. */
#define ARRAY(type)               \
    struct {                      \
        type *items;              \
        uint32_t count, capacity; \
    }

/* Appends to an ARRAY, or fails the lexer. Yields whether it did. */
#define APPEND(lexer, array, ...)                                                                \
    (lex_grow(lexer, &(array).items, (array).count, &(array).capacity, sizeof *(array).items) && \
     ((array).items[(array).count++] = (__VA_ARGS__), true))

bool lex_grow(struct lexer *lexer, void *items, uint32_t count, uint32_t *capacity, size_t size);

void lex_start(struct lexer *lexer, const char *text, const char *position, struct error *error);
struct token lex_take(struct lexer *lexer);

/* Both return false. */
bool lex_fail(struct lexer *lexer, const char *format, ...) PRINTF_LIKE(2);
bool lex_out_of_memory(struct lexer *lexer);

bool lex_accept(struct lexer *lexer, char punctuation);
bool lex_accept_directive(struct lexer *lexer, const char *name);
void lex_expect(struct lexer *lexer, char punctuation);
struct token lex_name(struct lexer *lexer);
struct literal lex_literal(struct lexer *lexer);
uint64_t lex_count(struct lexer *lexer, uint64_t limit);

void lex_skip_line(struct lexer *lexer);
void lex_skip_past(struct lexer *lexer, char punctuation);

/* Skips from an opening brace past its partner, much faster than token by token. */
void lex_skip_braces(struct lexer *lexer);

uint32_t lex_line_of(const char *text, const char *position);
enum type token_type(struct token token);
uint64_t literal_as(struct literal literal, enum type type);

static inline bool token_is(struct token token, const char *text)
{
    return token.text && token.text[0] == text[0] && strncmp(token.text, text, token.length) == 0 &&
           text[token.length] == '\0';
}

static inline bool lex_at(const struct lexer *lexer, char punctuation)
{
    return lexer->token.kind == TOKEN_PUNCTUATION && lexer->token.text[0] == punctuation;
}
