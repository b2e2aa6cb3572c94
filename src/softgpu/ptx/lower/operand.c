/* Reads and writes the operands of the current statement. */
#include "softgpu/ptx/lower/lower.h"

static struct value read_register(struct lowering *l, struct symbol symbol, enum type type)
{
    struct value value = {symbol.start, type_bits(symbol.type) == 64 ? symbol.start + 1 : 0};
    bool exact = type_bits(symbol.type) == type_bits(type) && !type_is_signed(type);
    return exact ? value : extend(l, value, type);
}

static bool check_register(struct lowering *l, struct token name, struct symbol symbol,
                           enum type type)
{
    if ((symbol.type == TYPE_PRED) == (type == TYPE_PRED) &&
        type_bits(symbol.type) >= type_bits(type))
        return true;
    return lex_fail(&l->lexer, "the .%s register \"%.*s\" cannot hold a .%s",
                    ptx_types[symbol.type].name, TOKEN_TEXT(name), ptx_types[type].name);
}

static struct value read_name(struct lowering *l, const struct operand *operand, enum type type)
{
    struct symbol symbol;
    struct value value;
    enum space space;
    if (find_symbol(l, operand->name, &symbol) && symbol.space == SPACE_REGISTER) {
        check_register(l, operand->name, symbol, type);
        value = read_register(l, symbol, type);
    } else if (read_special(l, operand, &value)) {
        value = extend(l, value, type);
    } else {
        value = address_of_name(l, operand->name, &space);
    }
    return operand->literal.bits
               ? binary64(l, OP_ADD64, value, constant64(l, operand->literal.bits))
               : value;
}

struct value read_operand(struct lowering *l, const struct operand *operand, enum type type)
{
    struct value value = {0};
    if (operand->kind == OPERAND_NAME)
        value = read_name(l, operand, type);
    else if (operand->kind == OPERAND_LITERAL && type == TYPE_PRED)
        value.low = constant(l, operand->literal.bits ? UINT32_MAX : 0);
    else if (operand->kind == OPERAND_LITERAL)
        value = constant64(l, type_extend(type, literal_as(operand->literal, type)));
    else
        lex_fail(&l->lexer, "expected a register or a number as a source");
    if (operand->negated && type != TYPE_PRED)
        lex_fail(&l->lexer, "only a predicate can be negated");
    return operand->negated ? word(invert(l, value.low)) : value;
}

/* The value's bits past the type's width must be zero. A wider register gets it extended. */
void write_operand(struct lowering *l, const struct operand *operand, enum type type,
                   struct value value)
{
    struct symbol symbol;
    if (operand->kind == OPERAND_SINK)
        return;
    if (operand->kind != OPERAND_NAME || !find_symbol(l, operand->name, &symbol) ||
        symbol.space != SPACE_REGISTER) {
        lex_fail(&l->lexer, "the destination is not a declared register");
        return;
    }
    if (!check_register(l, operand->name, symbol, type))
        return;
    unsigned bits = type_bits(symbol.type);
    if (bits > type_bits(type) && type_is_signed(type)) {
        value = extend(l, value, type);
        value.low = extract_field(l, value.low, 0, bits, false);
    } else if (type_bits(type) < 64) {
        value.high = 0;
    }
    if (bits == 64 && value.high == symbol.start)
        value.high = emit_word(l, OP_MOVE, 0, VALUES(value.high));
    emit_move(l, symbol.start, value.low);
    if (bits == 64)
        emit_move(l, symbol.start + 1, value.high);
}

struct value source(struct lowering *l, unsigned index, enum type type)
{
    return read_operand(l, &l->statement.operands[index], type);
}

void result(struct lowering *l, enum type type, struct value value)
{
    if (!type_is_float(type))
        value.low = extract_field(l, value.low, 0, type_bits(type), false);
    write_operand(l, &l->statement.operands[0], type, value);
}

const struct operand *element_of(struct lowering *l, const struct operand *list, unsigned index,
                                 unsigned count)
{
    if (list->kind == OPERAND_LIST && list->count == count)
        return &list->elements[index];
    if (count != 1)
        lex_fail(&l->lexer, "expected a list of %u operands", count);
    return list;
}

uint32_t literal_operand(struct lowering *l, unsigned index)
{
    const struct operand *operand = &l->statement.operands[index];
    if (operand->kind != OPERAND_LITERAL)
        lex_fail(&l->lexer, "operand %u must be a number", index + 1);
    return (uint32_t)operand->literal.bits;
}
