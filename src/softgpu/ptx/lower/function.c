/* Walks a kernel and the functions that it calls: signatures, declarations and labels. */
#include <stdlib.h>

#include "softgpu/ptx/lower/lower.h"

enum {
    MAX_THREADS = 1024
};

void require_function(struct lowering *l, uint32_t item)
{
    if (!l->program->entry_blocks[item] && APPEND(&l->lexer, l->functions, item))
        l->program->entry_blocks[item] = NOT_FOUND;
}

static void parse_parameters(struct lowering *l)
{
    struct lexer *lexer = &l->lexer;
    if (!lex_accept(lexer, '(') || lex_accept(lexer, ')'))
        return;
    do {
        if (parse_space(lexer) != SPACE_PARAM)
            lex_fail(lexer, "the software device needs parameters to be in .param");
        struct declaration declaration =
            parse_declarator(lexer, parse_declaration_type(lexer, SPACE_PARAM));
        struct symbol symbol = declare_variable(l, declaration, !l->in_kernel);
        if (l->in_kernel)
            (void)APPEND(lexer, l->program->parameters,
                         (struct ptx_parameter){symbol.start, symbol.size});
    } while (lex_accept(lexer, ','));
    lex_expect(lexer, ')');
}

static void parse_tuning(struct lowering *l)
{
    struct lexer *lexer = &l->lexer;
    struct token name = lex_take(lexer);
    if (token_is(name, "pragma")) {
        lex_skip_past(lexer, ';');
        return;
    }
    uint32_t sizes[3] = {1, 1, 1};
    for (unsigned i = 0; i < 3 && (i ? lex_accept(lexer, ',') : lexer->token.kind == TOKEN_NUMBER);
         i++)
        sizes[i] = (uint32_t)lex_count(lexer, UINT16_MAX);
    uint64_t product = (uint64_t)sizes[0] * sizes[1] * sizes[2];
    bool required = token_is(name, "reqntid");
    if (required)
        memcpy(l->program->info.required_block, sizes, sizeof sizes);
    if (required || token_is(name, "maxntid"))
        l->program->info.max_threads = (uint32_t)min_u64(product, MAX_THREADS);
    if (token_is(name, "reqnctapercluster") && product > 1)
        lex_fail(lexer, "the software device has no clusters of blocks");
}

static void parse_label(struct lowering *l, struct token name)
{
    struct lexer *lexer = &l->lexer;
    if (lex_accept_directive(lexer, "callprototype") ||
        lex_accept_directive(lexer, "calltargets")) {
        lex_skip_past(lexer, ';');
    } else if (lex_accept_directive(lexer, "branchtargets")) {
        declare_label(l, name, (struct symbol){.targets = lexer->token.text});
        lex_skip_past(lexer, ';');
    } else {
        declare_label(l, name, (struct symbol){.start = emit_label(l)});
    }
}

static void parse_directive(struct lowering *l)
{
    struct lexer *lexer = &l->lexer;
    enum space space = parse_space(lexer);
    if (space != SPACE_GENERIC)
        declare_variables(l, space);
    else if (token_is(lexer->token, "loc"))
        lex_skip_line(lexer);
    else if (lex_accept_directive(lexer, "pragma"))
        lex_skip_past(lexer, ';');
    else
        lex_fail(lexer, "the software device does not know the directive .%.*s",
                 TOKEN_TEXT(lexer->token));
}

static void parse_body(struct lowering *l)
{
    struct lexer *lexer = &l->lexer;
    lex_expect(lexer, '{');
    while (lexer->status == PTX_OK && l->scope != NOT_FOUND) {
        if (lex_accept(lexer, '{')) {
            open_scope(l);
        } else if (lex_accept(lexer, '}')) {
            close_scope(l);
        } else if (lexer->token.kind == TOKEN_DIRECTIVE) {
            parse_directive(l);
        } else if (!lex_accept(lexer, ';')) {
            struct token first = lex_at(lexer, '@') ? lex_take(lexer) : lex_name(lexer);
            if (first.kind == TOKEN_NAME && lex_accept(lexer, ':'))
                parse_label(l, first);
            else
                lower_statement(l, first);
        }
    }
}

static void resolve_labels(struct lowering *l)
{
    for (uint32_t i = 0; i < l->label_uses.count && l->lexer.status == PTX_OK; i++) {
        const struct label_use *use = &l->label_uses.items[i];
        l->lexer.blamed = use->name.text;
        const struct symbol *label = find_label(l, use->name, use->scope);
        if (label && label->targets)
            lex_fail(&l->lexer, "\"%.*s\" does not label an instruction", TOKEN_TEXT(use->name));
        else if (label)
            l->program->code.items[use->instruction].immediate = label->start;
    }
    l->label_uses.count = 0;
}

/* A frame holds the block to return to, the results, the parameters, and then the locals. */
static void lower_function(struct lowering *l, const struct module_item *item)
{
    struct program *program = l->program;
    lex_start(&l->lexer, l->module->text, item->definition, l->lexer.error);
    l->in_kernel = item->entry;
    l->frame_bytes = l->frame_peak = l->in_kernel ? 0 : sizeof(uint32_t);
    l->carry = new_values(l, 1);
    program->entry_blocks[item - l->module->items.items] = emit_label(l);
    uint32_t first = program->code.count;
    l->frame = emit_word(l, l->in_kernel ? OP_CONSTANT : OP_ENTER, 0, 0, NULL);
    if (l->in_kernel)
        last_emitted(l)->operands[0] = l->frame = 0;
    /* No branch may lead back to the instruction above. */
    emit_label(l);

    open_scope(l);
    parse_parameters(l);
    lex_name(&l->lexer);
    parse_parameters(l);
    while (l->lexer.token.kind == TOKEN_DIRECTIVE)
        parse_tuning(l);
    parse_body(l);
    emit_return(l);
    resolve_labels(l);

    uint32_t frame_bytes = (uint32_t)align_up(l->frame_peak, 16);
    if (l->in_kernel)
        program->info.local_bytes = frame_bytes;
    for (uint32_t i = first; i < program->code.count; i++)
        if (program->code.items[i].code == OP_ENTER || program->code.items[i].code == OP_LEAVE)
            program->code.items[i].immediate = frame_bytes;
}

void lower_kernel(struct lowering *l, const struct module_item *kernel)
{
    struct program *program = l->program;
    program->value_count = 1;
    program->info.max_threads = MAX_THREADS;
    program->entry_blocks = calloc(l->module->items.count, sizeof *program->entry_blocks);
    l->shared_offsets = calloc(l->module->items.count, sizeof *l->shared_offsets);
    l->scope = NOT_FOUND;
    l->dynamic_alignment = 16;
    if (program->entry_blocks && l->shared_offsets)
        lower_function(l, kernel);
    else
        lex_out_of_memory(&l->lexer);
    for (uint32_t i = 0; i < l->functions.count && l->lexer.status == PTX_OK; i++)
        lower_function(l, &l->module->items.items[l->functions.items[i]]);
    program->dynamic_shared_start =
        (uint32_t)align_up(program->info.static_shared_bytes, l->dynamic_alignment);
    l->lexer.blamed = kernel->definition;

    free(l->names.entries);
    free(l->labels.entries);
    free(l->symbols.items);
    free(l->scopes.items);
    free(l->label_uses.items);
    free(l->functions.items);
    free(l->shared_offsets);
}
