/* Calls. The caller copies its .param variables to and from the start of the callee's frame. */
#include "softgpu/ptx/lower/lower.h"

static const struct operand no_operands = {.kind = OPERAND_LIST};

static struct symbol parameter_at(struct lowering *l, const struct operand *list, unsigned index)
{
    struct symbol symbol;
    if (index < list->count && find_symbol(l, list->elements[index].name, &symbol) &&
        symbol.in_frame)
        return symbol;
    lex_fail(&l->lexer,
             "the software device needs a .param variable for each of a call's arguments");
    return (struct symbol){.alignment = 1};
}

static struct address in_frame(uint32_t frame, uint32_t offset)
{
    return (struct address){SPACE_LOCAL, word(frame), (int32_t)offset};
}

/* Returns where the next variable would go. */
static uint32_t copy_parameters(struct lowering *l, const struct operand *list, uint32_t offset,
                                bool to_callee, bool from_callee)
{
    uint32_t top = emit_word(l, OP_STACK_TOP, 0, 0, NULL);
    for (unsigned i = 0; i < list->count; i++) {
        struct symbol symbol = parameter_at(l, list, i);
        offset = (uint32_t)align_up(offset, symbol.alignment);
        unsigned step = (unsigned)min_u64(symbol.alignment, 16);
        while (symbol.size % step)
            step /= 2;
        for (uint32_t done = 0;
             (to_callee || from_callee) && done < symbol.size && l->lexer.status == PTX_OK;
             done += step) {
            struct address mine = in_frame(l->frame, symbol.start + done),
                           theirs = in_frame(top, offset + done);
            uint32_t words[4] = {0};
            emit_load(l, to_callee ? mine : theirs, step, words);
            emit_store(l, to_callee ? theirs : mine, step, words);
        }
        offset += symbol.size;
    }
    return offset;
}

static struct value argument(struct lowering *l, const struct operand *list, unsigned index,
                             unsigned bytes)
{
    uint32_t words[4] = {0};
    emit_load(l, in_frame(l->frame, parameter_at(l, list, index).start), bytes, words);
    return (struct value){words[0], words[1]};
}

/* The functions that the driver provides to every module. */
static void call_service(struct lowering *l, struct token name, const struct operand *results,
                         const struct operand *arguments)
{
    if (token_is(name, "vprintf")) {
        struct value format = argument(l, arguments, 0, 8), values = argument(l, arguments, 1, 8);
        uint32_t count[4] = {
            emit_word(l, OP_PRINT, 0, VALUES(format.low, format.high, values.low, values.high))};
        last_emitted(l)->mode = MODE_EXACT;
        l->program->info.prints = true;
        if (results->count)
            emit_store(l, in_frame(l->frame, parameter_at(l, results, 0).start), 4, count);
    } else if (token_is(name, "__assertfail")) {
        struct value message = argument(l, arguments, 0, 8), file = argument(l, arguments, 1, 8);
        struct value line = argument(l, arguments, 2, 4), function = argument(l, arguments, 3, 8);
        emit(l, OP_ASSERT, 0,
             VALUES(message.low, message.high, file.low, file.high, line.low, function.low,
                    function.high));
    } else {
        lex_fail(&l->lexer,
                 "the module does not define \"%.*s\", and the software device does not provide it",
                 TOKEN_TEXT(name));
    }
}

/* A pointer may have been taken in another kernel, so it can lead to any function. */
static void require_every_function(struct lowering *l)
{
    const struct module_item *items = l->module->items.items;
    for (uint32_t i = 0; items && !l->calls_anything && i < l->module->items.count; i++)
        if (items[i].declaration.space == SPACE_FUNCTION && !items[i].entry && !items[i].external)
            require_function(l, i);
    l->calls_anything = true;
}

static void lower_call(struct lowering *l, int unused)
{
    take(l, "uni");
    const struct operand *callee = l->statement.operands;
    const struct operand *results = callee->kind == OPERAND_LIST ? callee++ : &no_operands;
    const struct operand *arguments = callee[1].kind == OPERAND_LIST ? &callee[1] : &no_operands;
    uint32_t index = names_find(&l->module->names, callee->name, 0);
    const struct module_item *item = index == NOT_FOUND ? NULL : &l->module->items.items[index];
    if (!item) {
        require_every_function(l);
    } else if (item->declaration.space != SPACE_FUNCTION || item->entry) {
        lex_fail(&l->lexer, "\"%.*s\" is not a device function", TOKEN_TEXT(callee->name));
    } else if (item->external) {
        call_service(l, callee->name, results, arguments);
        return;
    } else {
        require_function(l, index);
    }
    l->program->calls = true;
    copy_parameters(l, arguments, copy_parameters(l, results, sizeof(uint32_t), false, false), true,
                    false);
    struct value target = read_operand(l, callee, TYPE_U64);
    emit(l, OP_POLL, 0, 0, NULL);
    emit(l, OP_CALL, 0, VALUES(target.low, target.high));
    emit_label(l);
    copy_parameters(l, results, sizeof(uint32_t), false, true);
}

const struct opcode call_opcodes[] = {
    {"call", lower_call, 0},
    {0},
};
