/* Parses one instruction, hands it to its family, and checks that every modifier was understood. */
#include "softgpu/ptx/lower/lower.h"

void reject(struct lowering *l)
{
    const struct statement *s = &l->statement;
    struct token whole = {s->opcode.text, (uint32_t)(s->opcode_end - s->opcode.text), TOKEN_NAME};
    lex_fail(&l->lexer, "the software device does not know the instruction \"%.*s\"",
             TOKEN_TEXT(whole));
}

static int place_in(const char *words, const char *text, size_t length)
{
    for (int place = 0; *words; place++) {
        const char *end = strchrnul(words, ' ');
        if ((size_t)(end - words) == length && memcmp(words, text, length) == 0)
            return place;
        words = end + (*end != '\0');
    }
    return -1;
}

int take_one_of(struct lowering *l, const char *modifiers)
{
    struct statement *s = &l->statement;
    for (unsigned i = 0; i < s->modifier_count; i++) {
        int place = place_in(modifiers, s->modifiers[i].text, s->modifiers[i].length);
        if (place >= 0) {
            s->modifiers[i] = s->modifiers[--s->modifier_count];
            return place;
        }
    }
    return -1;
}

bool take(struct lowering *l, const char *modifier)
{
    return take_one_of(l, modifier) >= 0;
}

int need_one_of(struct lowering *l, const char *modifiers)
{
    int place = take_one_of(l, modifiers);
    if (place >= 0)
        return place;
    reject(l);
    return 0;
}

void ignore_modifiers(struct lowering *l, const char *modifiers)
{
    while (take(l, modifiers))
        ;
}

void need_operands(struct lowering *l, unsigned count)
{
    const struct statement *s = &l->statement;
    if (s->operand_count != count)
        lex_fail(&l->lexer, "this %.*s needs %u operands, not %u", TOKEN_TEXT(s->opcode), count,
                 s->operand_count);
}

enum type need_type(struct lowering *l, unsigned index, const char *types)
{
    enum type type = l->statement.types[index];
    const char *name = ptx_types[type].name;
    if (type != TYPE_NONE && (!types || place_in(types, name, strlen(name)) >= 0))
        return type;
    reject(l);
    return TYPE_B32;
}

static void parse_simple_operand(struct lexer *lexer, struct operand *operand)
{
    *operand = (struct operand){
        .negated = lex_accept(lexer, '!'), .component = -1, .literal.type = TYPE_S64};
    if (lexer->token.kind != TOKEN_NAME) {
        operand->kind = OPERAND_LITERAL;
        operand->literal = lex_literal(lexer);
    } else {
        operand->name = lex_take(lexer);
        operand->kind = token_is(operand->name, "_") ? OPERAND_SINK : OPERAND_NAME;
        for (int i = 0; i < 3 && operand->component < 0; i++)
            if (lex_accept_directive(lexer, (char[]){(char)('x' + i), '\0'}))
                operand->component = i;
    }
    while (lex_accept(lexer, '+') || lex_at(lexer, '-'))
        operand->literal.bits += lex_literal(lexer).bits;
}

static const struct operand *parse_element(struct lowering *l)
{
    struct statement *s = &l->statement;
    if (s->element_count == MAX_ELEMENTS) {
        lex_fail(&l->lexer, "this instruction has too many operands");
        return s->elements;
    }
    parse_simple_operand(&l->lexer, &s->elements[s->element_count]);
    return &s->elements[s->element_count++];
}

static void parse_operand(struct lowering *l, struct operand *operand)
{
    struct lexer *lexer = &l->lexer;
    if (lex_at(lexer, '{') || lex_at(lexer, '(')) {
        char closer = lex_take(lexer).text[0] == '{' ? '}' : ')';
        *operand = (struct operand){.kind = OPERAND_LIST,
                                    .elements = l->statement.elements + l->statement.element_count};
        for (; operand->count ? lex_accept(lexer, ',') : !lex_at(lexer, closer); operand->count++)
            parse_element(l);
        lex_expect(lexer, closer);
    } else if (lex_accept(lexer, '[')) {
        parse_simple_operand(lexer, operand);
        operand->kind = OPERAND_ADDRESS;
        lex_expect(lexer, ']');
    } else {
        parse_simple_operand(lexer, operand);
    }
    if (lex_accept(lexer, '|'))
        operand->second = parse_element(l);
}

static void parse_modifiers(struct lowering *l, struct token opcode)
{
    struct statement *s = &l->statement;
    s->opcode = opcode;
    s->opcode_end = opcode.text + opcode.length;
    s->modifier_count = s->type_count = s->operand_count = s->element_count = 0;
    memset(s->types, 0, sizeof s->types);
    while (l->lexer.token.kind == TOKEN_DIRECTIVE) {
        struct token modifier = lex_take(&l->lexer);
        s->opcode_end = modifier.text + modifier.length;
        enum type type = token_type(modifier);
        if (type != TYPE_NONE && s->type_count < COUNT_OF(s->types))
            s->types[s->type_count++] = type;
        else if (s->modifier_count < MAX_MODIFIERS)
            s->modifiers[s->modifier_count++] = modifier;
        else
            reject(l);
    }
}

static void parse_operands(struct lowering *l)
{
    struct statement *s = &l->statement;
    memset(s->operands, 0, sizeof s->operands);
    if (lex_accept(&l->lexer, ';'))
        return;
    do
        parse_operand(l, &s->operands[s->operand_count++]);
    while (s->operand_count < MAX_STATEMENT_OPERANDS && lex_accept(&l->lexer, ','));
    lex_expect(&l->lexer, ';');
}

static const struct opcode *find_opcode(const struct statement *s)
{
    static const struct opcode *const families[] = {
        float_opcodes,  memory_opcodes,  integer_opcodes, convert_opcodes,
        bit_opcodes,    compare_opcodes, control_opcodes, warp_opcodes,
        matrix_opcodes, call_opcodes,    async_opcodes,
    };
    for (size_t i = !type_is_float(s->types[0]); i < COUNT_OF(families); i++)
        for (const struct opcode *opcode = families[i]; opcode->name; opcode++)
            if (token_is(s->opcode, opcode->name))
                return opcode;
    return NULL;
}

/* Lanes whose guard is false branch around the instruction. */
static void lower_guarded(struct lowering *l, const struct opcode *opcode, struct operand guard)
{
    struct statement *s = &l->statement;
    if (token_is(s->opcode, "bra")) {
        take(l, "uni");
        need_operands(l, 1);
        emit_branch(l, s->operands[0].name, &guard);
        return;
    }
    unsigned variant = guard.negated ? 0 : BRANCH_NEGATED;
    guard.negated = false;
    uint32_t condition = read_operand(l, &guard, TYPE_PRED).low;
    emit(l, OP_BRANCH, 0, VALUES(condition))->variant = variant;
    uint32_t branch = l->program->code.count - 1;
    emit_label(l);
    opcode->lower(l, opcode->argument);
    uint32_t after = emit_label(l);
    if (l->lexer.status == PTX_OK)
        l->program->code.items[branch].immediate = after;
}

void lower_statement(struct lowering *l, struct token first)
{
    struct operand guard = {.kind = OPERAND_NONE};
    if (l->lexer.status != PTX_OK)
        return;
    l->lexer.blamed = first.text;
    if (first.kind != TOKEN_NAME) {
        parse_simple_operand(&l->lexer, &guard);
        first = lex_name(&l->lexer);
    }
    parse_modifiers(l, first);
    const struct opcode *opcode = find_opcode(&l->statement);
    if (!opcode) {
        reject(l);
        return;
    }
    parse_operands(l);
    if (l->lexer.status != PTX_OK)
        return;
    if (guard.kind == OPERAND_NONE)
        opcode->lower(l, opcode->argument);
    else
        lower_guarded(l, opcode, guard);
    if (l->statement.modifier_count)
        reject(l);
    l->lexer.blamed = NULL;
}
