/* The names that a function declares, their scopes, and the memory that they are given. */
#include "softgpu/ptx/lower/lower.h"

enum {
    MAX_DEPTH = 64,
    MAX_REGISTERS = 1 << 21,
    MAX_PARAMETER_BYTES = 32764,
    MAX_SHARED_BYTES = 227 * 1024,
    MAX_LOCAL_BYTES = 512 * 1024,
};

/* "%r<9>" and "%r" may share a scope, so each scope has two numbers in the table of names. */
static uint32_t table_scope(uint32_t scope, bool numbered)
{
    return 2 * scope + numbered;
}

void open_scope(struct lowering *l)
{
    bool outermost = l->scope == NOT_FOUND;
    struct scope scope = {l->scope, outermost ? 0 : l->scopes.items[l->scope].depth + 1,
                          l->frame_bytes};
    if (scope.depth > MAX_DEPTH)
        lex_fail(&l->lexer, "braces are nested too deeply");
    else if (APPEND(&l->lexer, l->scopes, scope))
        l->scope = l->scopes.count - 1;
}

void close_scope(struct lowering *l)
{
    if (l->scope == NOT_FOUND)
        return;
    l->frame_bytes = l->scopes.items[l->scope].frame_bytes;
    l->scope = l->scopes.items[l->scope].parent;
}

static uint32_t reserve(struct lowering *l, uint32_t *used, const struct declaration *declaration,
                        uint32_t limit)
{
    uint64_t start = align_up(*used, declaration->alignment);
    if (start + declaration->size > limit)
        return lex_fail(&l->lexer, "\"%.*s\" does not fit in the %u bytes of its state space",
                        TOKEN_TEXT(declaration->name), limit);
    *used = (uint32_t)(start + declaration->size);
    return (uint32_t)start;
}

static void add_symbol(struct lowering *l, struct names *names, struct token name, uint32_t scope,
                       struct symbol symbol)
{
    if (APPEND(&l->lexer, l->symbols, symbol))
        names_add(&l->lexer, names, name, scope, l->symbols.count - 1);
}

struct symbol declare_variable(struct lowering *l, struct declaration declaration, bool in_frame)
{
    struct ptx_kernel_info *info = &l->program->info;
    struct symbol symbol = {.space = declaration.space,
                            .type = declaration.type,
                            .in_frame = in_frame,
                            .size = (uint32_t)declaration.size,
                            .alignment = declaration.alignment};
    if (in_frame) {
        symbol.start = reserve(l, &l->frame_bytes, &declaration, MAX_LOCAL_BYTES);
        l->frame_peak = (uint32_t)max_u64(l->frame_peak, l->frame_bytes);
    } else if (declaration.space == SPACE_SHARED) {
        symbol.start = reserve(l, &info->static_shared_bytes, &declaration, MAX_SHARED_BYTES);
    } else {
        symbol.start = reserve(l, &info->parameter_bytes, &declaration, MAX_PARAMETER_BYTES);
    }
    add_symbol(l, &l->names, declaration.name, table_scope(l->scope, false), symbol);
    return symbol;
}

static void declare_registers(struct lowering *l, enum type type)
{
    struct symbol symbol = {.space = SPACE_REGISTER, .type = type, .size = 1};
    struct token name = lex_name(&l->lexer);
    bool numbered = lex_accept(&l->lexer, '<');
    if (numbered) {
        symbol.size = (uint32_t)lex_count(&l->lexer, MAX_REGISTERS);
        lex_expect(&l->lexer, '>');
    }
    symbol.start = new_values(l, type_bits(type) == 64 ? 2 * symbol.size : symbol.size);
    add_symbol(l, &l->names, name, table_scope(l->scope, numbered), symbol);
}

void declare_variables(struct lowering *l, enum space space)
{
    if (space == SPACE_GLOBAL || space == SPACE_CONST)
        lex_fail(&l->lexer,
                 "the software device needs .global and .const variables at module scope");
    struct declaration element = parse_declaration_type(&l->lexer, space);
    do {
        if (space == SPACE_REGISTER)
            declare_registers(l, element.type);
        else
            declare_variable(l, parse_declarator(&l->lexer, element), space != SPACE_SHARED);
    } while (lex_accept(&l->lexer, ','));
    lex_expect(&l->lexer, ';');
}

void declare_label(struct lowering *l, struct token name, struct symbol label)
{
    add_symbol(l, &l->labels, name, l->scope, label);
}

const struct symbol *find_label(struct lowering *l, struct token name, uint32_t scope)
{
    for (; scope != NOT_FOUND; scope = l->scopes.items[scope].parent) {
        uint32_t index = names_find(&l->labels, name, scope);
        if (index != NOT_FOUND)
            return &l->symbols.items[index];
    }
    lex_fail(&l->lexer, "there is no label \"%.*s\"", TOKEN_TEXT(name));
    return NULL;
}

bool find_symbol(struct lowering *l, struct token name, struct symbol *symbol)
{
    struct token stem = name;
    uint32_t number = 0;
    for (uint32_t scale = 1; stem.length && scale < 100000000; scale *= 10, stem.length--) {
        unsigned digit = (unsigned)(stem.text[stem.length - 1] - '0');
        if (digit > 9)
            break;
        number += digit * scale;
    }
    for (uint32_t scope = l->scope; scope != NOT_FOUND; scope = l->scopes.items[scope].parent) {
        uint32_t index = names_find(&l->names, stem, table_scope(scope, true));
        if (index != NOT_FOUND && stem.length < name.length &&
            number < l->symbols.items[index].size) {
            *symbol = l->symbols.items[index];
            symbol->start += type_bits(symbol->type) == 64 ? 2 * number : number;
            return true;
        }
        index = names_find(&l->names, name, table_scope(scope, false));
        if (index != NOT_FOUND) {
            *symbol = l->symbols.items[index];
            return true;
        }
    }
    return false;
}

/* A kernel has room only for the module's shared variables that it names. */
static uint32_t module_shared_address(struct lowering *l, uint32_t index)
{
    const struct module_item *item = &l->module->items.items[index];
    if (item->external) {
        l->dynamic_alignment = (uint32_t)max_u64(l->dynamic_alignment, item->declaration.alignment);
        return emit_word(l, OP_SPECIAL, SPECIAL_DYNAMIC_SHARED_START, 0, NULL);
    }
    if (!l->shared_offsets[index])
        l->shared_offsets[index] = 1 + reserve(l, &l->program->info.static_shared_bytes,
                                               &item->declaration, MAX_SHARED_BYTES);
    return constant(l, l->shared_offsets[index] - 1);
}

struct value address_of_name(struct lowering *l, struct token name, enum space *space)
{
    struct symbol symbol;
    if (find_symbol(l, name, &symbol)) {
        *space = symbol.space;
        struct value address = word(constant(l, symbol.start));
        if (symbol.in_frame)
            address.low = binary(l, OP_ADD, l->frame, address.low);
        if (symbol.space == SPACE_PARAM)
            address.high = constant(l, symbol.in_frame ? WINDOW_LOCAL : WINDOW_PARAM);
        return address;
    }
    *space = SPACE_GLOBAL;
    uint32_t index = names_find(&l->module->names, name, 0);
    if (index == NOT_FOUND)
        return word(lex_fail(&l->lexer, "\"%.*s\" is not declared", TOKEN_TEXT(name)));
    *space = l->module->items.items[index].declaration.space;
    if (*space == SPACE_SHARED)
        return word(module_shared_address(l, index));
    return constant64(l, module_item_address(&l->lexer, l->module, index));
}
