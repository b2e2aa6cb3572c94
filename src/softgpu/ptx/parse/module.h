/* The index of a module: where in its text each variable and function is. It owns its kernels. */
#pragma once

#include "softgpu/ptx/parse/names.h"

enum space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_CONST,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_PARAM,
    SPACE_REGISTER,
    SPACE_FUNCTION,
};

/* The high words of generic addresses that are not in device memory. No mapping can lie there. */
#define WINDOW_SHARED UINT32_C(0xffff0001)
#define WINDOW_LOCAL UINT32_C(0xffff0002)
#define WINDOW_PARAM UINT32_C(0xffff0003)
#define WINDOW_FUNCTION UINT32_C(0xffff0004)

struct declaration {
    struct token name;
    enum space space;
    enum type type;
    uint32_t alignment;
    uint64_t size;
    bool unsized; /* "name[]" */
};

/* A variable or function at module scope. */
struct module_item {
    struct declaration declaration;
    bool external, entry;
    uint64_t offset;        /* of a variable, in the module's data */
    const char *definition; /* the initialiser, or what follows ".entry" or ".func"; may be NULL */
    struct ptx_kernel *kernel;
};

struct ptx_module {
    char *text;
    uint32_t target;
    unsigned options;
    ARRAY(struct module_item) items;
    struct names names;
    uint64_t data_address, data_size, constant_bytes;
};

static inline bool item_has_data(const struct module_item *item)
{
    enum space space = item->declaration.space;
    return !item->external && (space == SPACE_GLOBAL || space == SPACE_CONST);
}

/* NULL if it has none of that name. */
struct module_item *module_find_item(const struct ptx_module *module, const char *name);

/* Frees the module, apart from its kernels. */
void module_free_index(struct ptx_module *module);

/* Takes a state space's directive, or returns SPACE_GENERIC. */
enum space parse_space(struct lexer *lexer);

/* Reads the alignment and type that follow a state space. */
struct declaration parse_declaration_type(struct lexer *lexer, enum space space);

/* Reads a name and its dimensions. */
struct declaration parse_declarator(struct lexer *lexer, struct declaration element);

/* Returns the bytes that the initialiser spans, and writes them if host is not NULL. */
uint64_t parse_initialiser(struct lexer *lexer, const struct ptx_module *module,
                           const struct declaration *declaration, uint8_t *host);

/* The generic address of a function, or of a variable in the module's data. */
uint64_t module_item_address(struct lexer *lexer, const struct ptx_module *module, uint32_t index);
