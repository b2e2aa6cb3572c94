/* Declarations of variables, and their initialisers. */
#include "softgpu/ptx/parse/module.h"

#define MAX_VARIABLE_BYTES (UINT64_C(1) << 36)

enum space parse_space(struct lexer *lexer)
{
    static const char *const names[] = {
        [SPACE_GLOBAL] = "global", [SPACE_CONST] = "const", [SPACE_SHARED] = "shared",
        [SPACE_LOCAL] = "local",   [SPACE_PARAM] = "param", [SPACE_REGISTER] = "reg",
    };
    for (enum space space = SPACE_GLOBAL; space <= SPACE_REGISTER; space++)
        if (lex_accept_directive(lexer, names[space]))
            return space;
    return SPACE_GENERIC;
}

static uint32_t parse_alignment(struct lexer *lexer)
{
    uint32_t alignment = (uint32_t)lex_count(lexer, 64 * KIB);
    if (!alignment || (alignment & (alignment - 1)))
        lex_fail(lexer, "an alignment must be a power of two");
    return alignment;
}

struct declaration parse_declaration_type(struct lexer *lexer, enum space space)
{
    struct declaration declaration = {.space = space, .alignment = 1};
    unsigned elements = 1;
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        struct token word = lex_take(lexer);
        if (token_type(word) != TYPE_NONE) {
            declaration.type = token_type(word);
        } else if (token_is(word, "align")) {
            declaration.alignment = parse_alignment(lexer);
        } else if (space != SPACE_REGISTER && (token_is(word, "v2") || token_is(word, "v4"))) {
            elements = word.text[1] - '0';
        } else if (token_is(word, "attribute")) {
            lex_skip_past(lexer, ')');
        } else if (token_is(word, "ptr")) {
            /* What follows describes the memory pointed to. */
            parse_space(lexer);
            if (lex_accept_directive(lexer, "align"))
                parse_alignment(lexer);
        } else {
            lex_fail(lexer, "the software device has no .%.*s variables", TOKEN_TEXT(word));
        }
    }
    if (declaration.type == TYPE_NONE)
        lex_fail(lexer, "this declaration has no type");
    declaration.size = elements * type_bits(declaration.type) / 8;
    declaration.alignment = (uint32_t)max_u64(max_u64(declaration.alignment, declaration.size), 1);
    return declaration;
}

struct declaration parse_declarator(struct lexer *lexer, struct declaration element)
{
    element.name = lex_name(lexer);
    while (lex_accept(lexer, '[')) {
        if (lex_at(lexer, ']'))
            element.unsized = true;
        else
            element.size *= lex_count(lexer, MAX_VARIABLE_BYTES / max_u64(element.size, 1));
        lex_expect(lexer, ']');
    }
    return element;
}

uint64_t module_item_address(struct lexer *lexer, const struct ptx_module *module, uint32_t index)
{
    const struct module_item *item = &module->items.items[index];
    if (item->declaration.space == SPACE_FUNCTION)
        return (uint64_t)WINDOW_FUNCTION << 32 | index;
    if (!item_has_data(item))
        lex_fail(lexer, "\"%.*s\" is not defined in this module's device memory",
                 TOKEN_TEXT(item->declaration.name));
    return module->data_address + item->offset;
}

/* "name", "generic(name)", and either plus an offset. */
static uint64_t parse_address(struct lexer *lexer, const struct ptx_module *module)
{
    struct token name = lex_name(lexer);
    if (token_is(name, "generic") && lex_accept(lexer, '(')) {
        name = lex_name(lexer);
        lex_expect(lexer, ')');
    }
    uint32_t index = names_find(&module->names, name, 0);
    if (index == NOT_FOUND)
        return lex_fail(lexer, "\"%.*s\" is not declared", TOKEN_TEXT(name));
    uint64_t address = module_item_address(lexer, module, index);
    return lex_accept(lexer, '+') ? address + lex_literal(lexer).bits : address;
}

static uint64_t parse_element(struct lexer *lexer, const struct ptx_module *module, enum type type)
{
    if (lexer->token.kind == TOKEN_NAME)
        return parse_address(lexer, module);
    struct literal literal = lex_literal(lexer);
    if (!lex_accept(lexer, '('))
        return literal_as(literal, type);
    /* "0xff00(address)" picks a byte, for pointers in packed structures. */
    uint64_t whole =
        lexer->token.kind == TOKEN_NAME ? parse_address(lexer, module) : lex_literal(lexer).bits;
    lex_expect(lexer, ')');
    return literal.bits ? (whole & literal.bits) >> __builtin_ctzll(literal.bits) : 0;
}

uint64_t parse_initialiser(struct lexer *lexer, const struct ptx_module *module,
                           const struct declaration *declaration, uint8_t *host)
{
    uint64_t size = type_bits(declaration->type) / 8, offset = 0;
    bool list = lex_accept(lexer, '{');
    do {
        uint64_t bits = parse_element(lexer, module, declaration->type);
        if (!declaration->unsized && offset + size > declaration->size)
            return lex_fail(lexer, "\"%.*s\" has too many initial values",
                            TOKEN_TEXT(declaration->name));
        if (host)
            memcpy(host + offset, &bits, size);
        offset += size;
    } while (list && lex_accept(lexer, ','));
    if (list)
        lex_expect(lexer, '}');
    return offset;
}
