/* Appends instructions to the program. */
#include "softgpu/ptx/lower/lower.h"

enum {
    MAX_VALUES = 1 << 23
};

uint32_t new_values(struct lowering *l, uint32_t count)
{
    if (count > MAX_VALUES - l->program->value_count)
        return lex_fail(&l->lexer, "the kernel has too many registers for the software device");
    l->program->value_count += count;
    return l->program->value_count - count;
}

struct instruction *last_emitted(struct lowering *l)
{
    if (l->lexer.status != PTX_OK)
        return &l->discarded;
    return &l->program->code.items[l->program->code.count - 1];
}

struct instruction *emit(struct lowering *l, enum code code, unsigned results, unsigned sources,
                         const uint32_t *values)
{
    struct instruction instruction = {.code = code, .results = results, .sources = sources};
    instruction.position =
        (uint32_t)((l->lexer.blamed ? l->lexer.blamed : l->lexer.rest) - l->lexer.text);
    uint32_t first = new_values(l, results);
    for (unsigned i = 0; i < results; i++)
        instruction.operands[i] = first + i;
    for (unsigned i = 0; i < sources; i++)
        instruction.operands[results + i] = values[i];
    if (l->lexer.status == PTX_OK)
        (void)APPEND(&l->lexer, l->program->code, instruction);
    return last_emitted(l);
}

uint32_t emit_word(struct lowering *l, enum code code, uint32_t immediate, unsigned sources,
                   const uint32_t *values)
{
    struct instruction *instruction = emit(l, code, 1, sources, values);
    instruction->immediate = immediate;
    return instruction->operands[0];
}

struct value emit_wide(struct lowering *l, enum code code, unsigned sources, const uint32_t *values)
{
    const struct instruction *instruction = emit(l, code, 2, sources, values);
    return (struct value){instruction->operands[0], instruction->operands[1]};
}

void emit_move(struct lowering *l, uint32_t to, uint32_t from)
{
    emit(l, OP_MOVE, 1, VALUES(from))->operands[0] = to;
}

uint32_t emit_label(struct lowering *l)
{
    l->converged = false;
    if (l->program->code.count && last_emitted(l)->code == OP_LABEL)
        return last_emitted(l)->immediate;
    emit(l, OP_LABEL, 0, 0, NULL)->immediate = l->program->block_count;
    return l->program->block_count++;
}

uint32_t constant(struct lowering *l, uint32_t bits)
{
    /* Value 0 is zero throughout the program. */
    return bits ? emit_word(l, OP_CONSTANT, bits, 0, NULL) : 0;
}

struct value constant64(struct lowering *l, uint64_t bits)
{
    return (struct value){constant(l, (uint32_t)bits), constant(l, (uint32_t)(bits >> 32))};
}

uint32_t binary(struct lowering *l, enum code code, uint32_t a, uint32_t b)
{
    return emit_word(l, code, 0, VALUES(a, b));
}

uint32_t with_constant(struct lowering *l, enum code code, uint32_t a, uint32_t bits)
{
    return binary(l, code, a, constant(l, bits));
}

struct value binary64(struct lowering *l, enum code code, struct value a, struct value b)
{
    return emit_wide(l, code, VALUES(a.low, a.high, b.low, b.high));
}

uint32_t invert(struct lowering *l, uint32_t a)
{
    return with_constant(l, OP_XOR, a, UINT32_MAX);
}

struct value select_value(struct lowering *l, uint32_t condition, struct value a, struct value b)
{
    return (struct value){emit_word(l, OP_SELECT, 0, VALUES(a.low, b.low, condition)),
                          emit_word(l, OP_SELECT, 0, VALUES(a.high, b.high, condition))};
}

uint32_t extract_field(struct lowering *l, uint32_t a, unsigned start, unsigned bits,
                       bool is_signed)
{
    if (bits >= 32)
        return a;
    if (start + bits == 32)
        return with_constant(l, is_signed ? OP_SHR_S : OP_SHR_U, a, start);
    if (is_signed)
        return with_constant(l, OP_SHR_S, with_constant(l, OP_SHL, a, 32 - start - bits),
                             32 - bits);
    return with_constant(l, OP_AND, start ? with_constant(l, OP_SHR_U, a, start) : a,
                         (1U << bits) - 1);
}

struct value extend(struct lowering *l, struct value value, enum type type)
{
    if (type_bits(type) == 64)
        return value;
    uint32_t low = extract_field(l, value.low, 0, type_bits(type), type_is_signed(type));
    return (struct value){low, type_is_signed(type) ? with_constant(l, OP_SHR_S, low, 31) : 0};
}

struct value scalar(struct lowering *l, enum scalar function, union options options,
                    unsigned sources, const struct value *values)
{
    uint32_t words[6] = {0};
    memcpy(words, values, sources * sizeof *values);
    struct value value = emit_wide(l, OP_SCALAR, COUNT_OF(words), words);
    struct instruction *instruction = last_emitted(l);
    instruction->variant = function;
    instruction->immediate = options.word;
    if (options.type == TYPE_F64 && function != SCALAR_CONVERT)
        instruction->mode = MODE_EXACT + options.rounding;
    return value;
}
