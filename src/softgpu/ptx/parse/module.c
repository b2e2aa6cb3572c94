/* Indexes a module's top level. Function bodies are only skipped here. */
#include "softgpu/ptx/parse/module.h"

#include <stdlib.h>

/* Any version will do: what is new in it fails only the kernels that use it. */
static void parse_version(struct lexer *lexer)
{
    if (!lex_accept_directive(lexer, "version") || lexer->token.kind != TOKEN_NUMBER) {
        lex_fail(lexer, "a module must start with .version");
        return;
    }
    const char *digits = "0123456789", *end = lexer->token.text;
    end += strspn(end, digits);
    if (*end == '.')
        end += 1 + strspn(end + 1, digits);
    if (end != lexer->rest)
        lex_fail(lexer, "expected a version, such as 8.0");
    lex_take(lexer);
}

static void parse_target(struct lexer *lexer, struct ptx_module *module, uint32_t newest)
{
    if (!lex_accept_directive(lexer, "target"))
        lex_fail(lexer, ".target must follow .version");
    do {
        if (lexer->token.kind == TOKEN_NAME && strncmp(lexer->token.text, "sm_", 3) == 0) {
            module->target = (uint32_t)min_u64(strtoull(lexer->token.text + 3, NULL, 10), 9999);
            if (module->target > newest)
                lex_fail(lexer,
                         "%.*s is newer than the software device's sm_%u. Build for that or an "
                         "older one, or see VGPU_SOFTWARE_CAPABILITY.",
                         TOKEN_TEXT(lexer->token), newest);
        }
        lex_name(lexer);
    } while (lex_accept(lexer, ','));
    if (!module->target)
        lex_fail(lexer, ".target names no architecture");
}

/* A definition may follow declarations of the same thing. */
static void add_item(struct lexer *lexer, struct ptx_module *module, struct module_item item)
{
    uint32_t index = names_find(&module->names, item.declaration.name, 0);
    if (index < module->items.count) {
        struct module_item *earlier = &module->items.items[index];
        if (earlier->declaration.space == item.declaration.space &&
            (earlier->external || item.external)) {
            if (!item.external)
                *earlier = item;
            return;
        }
    }
    if (APPEND(lexer, module->items, item))
        names_add(lexer, &module->names, item.declaration.name, 0, module->items.count - 1);
}

static void parse_function(struct lexer *lexer, struct ptx_module *module, bool entry)
{
    struct module_item item = {.declaration.space = SPACE_FUNCTION, .entry = entry};
    const char *definition = lexer->token.text;
    if (lex_accept(lexer, '('))
        lex_skip_past(lexer, ')');
    item.declaration.name = lex_name(lexer);
    while (lexer->token.kind != TOKEN_END && !lex_at(lexer, '{') && !lex_at(lexer, ';')) {
        if (lex_accept_directive(lexer, "pragma"))
            lex_skip_past(lexer, ';');
        else
            lex_take(lexer);
    }
    item.external = lex_accept(lexer, ';');
    if (!item.external) {
        item.definition = definition;
        lex_skip_braces(lexer);
    }
    add_item(lexer, module, item);
}

static void parse_variable(struct lexer *lexer, struct ptx_module *module, struct module_item item)
{
    struct declaration *declaration = &item.declaration;
    if (item_has_data(&item) && lex_accept(lexer, '=')) {
        item.definition = lexer->token.text - (lexer->token.kind == TOKEN_DIRECTIVE);
        /* Only its length matters yet, and it may name what is declared later. */
        if (declaration->unsized)
            declaration->size = parse_initialiser(lexer, module, declaration, NULL);
        else if (lex_at(lexer, '{'))
            lex_skip_braces(lexer);
        else
            parse_initialiser(lexer, module, declaration, NULL);
        declaration->unsized = false;
    }
    if (item_has_data(&item)) {
        item.offset = align_up(module->data_size, declaration->alignment);
        module->data_size = item.offset + declaration->size;
        if (declaration->space == SPACE_CONST)
            module->constant_bytes += declaration->size;
    }
    add_item(lexer, module, item);
}

static void parse_variables(struct lexer *lexer, struct ptx_module *module, bool external)
{
    enum space space = parse_space(lexer);
    if (space != SPACE_GLOBAL && space != SPACE_CONST && space != SPACE_SHARED)
        lex_fail(lexer, "expected a variable or function, found \"%.*s\"",
                 TOKEN_TEXT(lexer->token));
    struct declaration element = parse_declaration_type(lexer, space);
    do {
        struct module_item item = {.declaration = parse_declarator(lexer, element),
                                   .external = external};
        parse_variable(lexer, module, item);
    } while (lex_accept(lexer, ','));
    lex_expect(lexer, ';');
}

static void parse_item(struct lexer *lexer, struct ptx_module *module)
{
    bool external = lex_accept_directive(lexer, "extern");
    if (!external && !lex_accept_directive(lexer, "visible") &&
        !lex_accept_directive(lexer, "weak"))
        lex_accept_directive(lexer, "common");
    if (lex_accept_directive(lexer, "entry"))
        parse_function(lexer, module, true);
    else if (lex_accept_directive(lexer, "func"))
        parse_function(lexer, module, false);
    else
        parse_variables(lexer, module, external);
}

static void parse_statement(struct lexer *lexer, struct ptx_module *module)
{
    if (lex_accept_directive(lexer, "address_size")) {
        if (lex_count(lexer, 64) != 64)
            lex_fail(lexer, "the software device runs only 64-bit code");
    } else if (lexer->token.kind == TOKEN_DIRECTIVE && token_is(lexer->token, "file")) {
        lex_skip_line(lexer);
    } else if (lex_accept_directive(lexer, "pragma")) {
        lex_skip_past(lexer, ';');
    } else if (lex_accept_directive(lexer, "section")) {
        lex_take(lexer);
        lex_skip_braces(lexer);
    } else {
        parse_item(lexer, module);
    }
}

/* With no host, only checks the initialisers. */
static void initialise(struct lexer *lexer, const struct ptx_module *module, uint8_t *host)
{
    for (uint32_t i = 0; i < module->items.count && lexer->status == PTX_OK; i++) {
        const struct module_item *item = &module->items.items[i];
        if (!item_has_data(item) || !item->definition)
            continue;
        lex_start(lexer, module->text, item->definition, lexer->error);
        parse_initialiser(lexer, module, &item->declaration, host ? host + item->offset : NULL);
    }
}

enum ptx_status ptx_module_parse(char *text, uint32_t newest_target, struct ptx_module **result,
                                 struct error *error)
{
    *result = NULL;
    struct ptx_module *module = calloc(1, sizeof *module);
    if (!module) {
        free(text);
        fail(error, "the host is out of memory");
        return PTX_OUT_OF_MEMORY;
    }
    module->text = text;
    struct lexer lexer;
    lex_start(&lexer, text, text, error);
    if (strlen(text) >= GIB)
        lex_fail(&lexer, "a module must be smaller than 1 GiB");
    parse_version(&lexer);
    parse_target(&lexer, module, newest_target);
    while (lexer.token.kind != TOKEN_END)
        parse_statement(&lexer, module);
    initialise(&lexer, module, NULL);
    if (lexer.status == PTX_OK)
        *result = module;
    else
        module_free_index(module);
    return lexer.status;
}

void module_free_index(struct ptx_module *module)
{
    free(module->items.items);
    free(module->names.entries);
    free(module->text);
    free(module);
}

void ptx_module_set_options(struct ptx_module *module, unsigned options)
{
    module->options = options;
}

size_t ptx_module_data_size(const struct ptx_module *module)
{
    return module->data_size;
}

void ptx_module_place_data(struct ptx_module *module, uint64_t address, void *host)
{
    module->data_address = address;
    if (!module->data_size)
        return;
    memset(host, 0, module->data_size);
    struct error unused; /* the initialisers were checked with the module */
    initialise(&(struct lexer){.error = &unused}, module, host);
}

struct module_item *module_find_item(const struct ptx_module *module, const char *name)
{
    struct token token = {name, (uint32_t)strlen(name), TOKEN_NAME};
    uint32_t index = names_find(&module->names, token, 0);
    return index == NOT_FOUND ? NULL : &module->items.items[index];
}

bool ptx_module_variable(const struct ptx_module *module, const char *name, uint64_t *address,
                         size_t *size)
{
    const struct module_item *item = module_find_item(module, name);
    if (!item || !item_has_data(item))
        return false;
    *address = module->data_address + item->offset;
    *size = item->declaration.size;
    return true;
}
