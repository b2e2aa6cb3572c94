/*
 * Lowers a kernel's text to a program. This is what the instruction families share: the current
 * statement, and ways to read its operands and emit code. After a failure all of it is harmless.
 */
#pragma once

#include "softgpu/ptx/ir.h"

enum {
    MAX_MODIFIERS = 16,
    MAX_STATEMENT_OPERANDS = 8,
    MAX_ELEMENTS = 288
};

/* A name declared in a function. */
struct symbol {
    enum space space;
    enum type type;
    bool in_frame;  /* lives in local memory, as the parameters of calls do */
    uint32_t start; /* an offset, a register's first value, or a label's block */
    uint32_t size;  /* bytes, or how many registers */
    uint32_t alignment;
    const char *targets; /* of a .branchtargets label */
};

/* Up to 64 bits in each lane. Value 0 is the constant zero. */
struct value {
    uint32_t low, high;
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_SINK,
    OPERAND_LITERAL,
    OPERAND_NAME,
    OPERAND_ADDRESS,
    OPERAND_LIST
};

struct operand {
    enum operand_kind kind;
    bool negated;
    struct token name;                       /* an address may have none */
    int component;                           /* of %tid.y and the like */
    struct literal literal;                  /* or the offset from a name */
    const struct operand *elements, *second; /* {a, b} or (a, b); a|second */
    unsigned count;
};

struct statement {
    struct token opcode;
    const char *opcode_end;
    struct token modifiers[MAX_MODIFIERS]; /* those that no one has taken yet */
    enum type types[4];
    struct operand operands[MAX_STATEMENT_OPERANDS], elements[MAX_ELEMENTS];
    unsigned modifier_count, type_count, operand_count, element_count;
};

struct scope {
    uint32_t parent, depth, frame_bytes;
};

struct label_use {
    struct token name;
    uint32_t scope, instruction;
};

struct lowering {
    struct lexer lexer;
    const struct ptx_module *module;
    struct program *program;
    struct statement statement;

    struct names names, labels;
    ARRAY(struct symbol) symbols;
    ARRAY(struct scope) scopes;
    ARRAY(struct label_use) label_uses;
    ARRAY(uint32_t) functions; /* module items to lower, some of them done */
    uint32_t *shared_offsets;  /* by module item, plus one */
    uint32_t scope, dynamic_alignment;
    bool calls_anything;

    /* Of the current function. */
    bool in_kernel;
    uint32_t frame, frame_bytes, frame_peak, carry;
    bool converged; /* every lane has been waited for in this block */

    struct instruction discarded; /* stands in for one that could not be added */
};

/* Fills the program, which the caller frees. Failures are left in the lowering's lexer. */
void lower_kernel(struct lowering *l, const struct module_item *kernel);

/* function.c and symbol.c */
void require_function(struct lowering *l, uint32_t item);
void open_scope(struct lowering *l);
void close_scope(struct lowering *l);
void declare_variables(struct lowering *l, enum space space);
struct symbol declare_variable(struct lowering *l, struct declaration declaration, bool in_frame);
void declare_label(struct lowering *l, struct token name, struct symbol label);
const struct symbol *find_label(struct lowering *l, struct token name, uint32_t scope);
bool find_symbol(struct lowering *l, struct token name, struct symbol *symbol);

/* The address of a variable or function in its own space, or a parameter's generic address. */
struct value address_of_name(struct lowering *l, struct token name, enum space *space);

/* statement.c. Lists of words are separated by spaces. */
void lower_statement(struct lowering *l, struct token first);
void reject(struct lowering *l);
bool take(struct lowering *l, const char *modifier);
int take_one_of(struct lowering *l, const char *modifiers); /* its place in the list, or -1 */
int need_one_of(struct lowering *l, const char *modifiers); /* rejects, and gives 0, if none */
void ignore_modifiers(struct lowering *l, const char *modifiers);
void need_operands(struct lowering *l, unsigned count);
enum type need_type(struct lowering *l, unsigned index, const char *types); /* NULL: any */

/* operand.c. Values narrower than a word are read extended, as their type's sign says. */
struct value read_operand(struct lowering *l, const struct operand *operand, enum type type);
void write_operand(struct lowering *l, const struct operand *operand, enum type type,
                   struct value value);
struct value source(struct lowering *l, unsigned index, enum type type);
void result(struct lowering *l, enum type type, struct value value);
const struct operand *element_of(struct lowering *l, const struct operand *list, unsigned index,
                                 unsigned count);
uint32_t literal_operand(struct lowering *l, unsigned index);

/* special.c */
bool read_special(struct lowering *l, const struct operand *operand, struct value *value);

/* emit.c. The instruction is valid until the next is emitted. */
uint32_t new_values(struct lowering *l, uint32_t count);
struct instruction *emit(struct lowering *l, enum code code, unsigned results, unsigned sources,
                         const uint32_t *values);
uint32_t emit_word(struct lowering *l, enum code code, uint32_t immediate, unsigned sources,
                   const uint32_t *values);
struct value emit_wide(struct lowering *l, enum code code, unsigned sources,
                       const uint32_t *values);
struct instruction *last_emitted(struct lowering *l);
void emit_move(struct lowering *l, uint32_t to, uint32_t from);
uint32_t emit_label(struct lowering *l);
uint32_t constant(struct lowering *l, uint32_t bits);
struct value constant64(struct lowering *l, uint64_t bits);
uint32_t binary(struct lowering *l, enum code code, uint32_t a, uint32_t b);
uint32_t with_constant(struct lowering *l, enum code code, uint32_t a, uint32_t bits);
struct value binary64(struct lowering *l, enum code code, struct value a, struct value b);
uint32_t invert(struct lowering *l, uint32_t a);
struct value select_value(struct lowering *l, uint32_t condition, struct value a, struct value b);
uint32_t extract_field(struct lowering *l, uint32_t a, unsigned start, unsigned bits,
                       bool is_signed);
struct value scalar(struct lowering *l, enum scalar function, union options options,
                    unsigned sources, const struct value *values);

static inline struct value word(uint32_t low)
{
    return (struct value){.low = low};
}

/* Cuts to the type's width and extends to 64 bits. */
struct value extend(struct lowering *l, struct value value, enum type type);

/* Expands to the count and array of sources that the emit functions take. */
#define VALUES(...) COUNT_OF(((uint32_t[]){__VA_ARGS__})), ((uint32_t[]){__VA_ARGS__})
#define WIDE_VALUES(...) COUNT_OF(((struct value[]){__VA_ARGS__})), ((struct value[]){__VA_ARGS__})

/* Shared between families. */
struct address {
    enum space space; /* generic, shared or local */
    struct value base;
    int32_t offset;
};

struct address read_address(struct lowering *l, const struct operand *operand, enum space space);
enum space take_space(struct lowering *l);
void emit_load(struct lowering *l, struct address address, unsigned bytes, uint32_t words[4]);
void emit_store(struct lowering *l, struct address address, unsigned bytes,
                const uint32_t words[4]);
struct value flat_address(struct lowering *l, struct address address); /* generic */
struct value emit_atomic(struct lowering *l, struct address address, union options options,
                         struct value b, struct value c);
void emit_converge(struct lowering *l, uint32_t members);
void emit_converge_all(struct lowering *l);
void emit_return(struct lowering *l);
void emit_branch(struct lowering *l, struct token label, const struct operand *guard);
uint32_t compare_integers(struct lowering *l, unsigned relations, enum type type, struct value a,
                          struct value b);

/* An opcode's lowering. Each family's table ends with an empty entry. */
struct opcode {
    const char *name;
    void (*lower)(struct lowering *l, int argument);
    int argument;
};

/* The float family is tried first, for statements whose first type is a float. */
extern const struct opcode float_opcodes[], integer_opcodes[], bit_opcodes[], compare_opcodes[],
    convert_opcodes[], memory_opcodes[], control_opcodes[], call_opcodes[], warp_opcodes[],
    matrix_opcodes[], async_opcodes[];
