/* Maps a name in a numbered scope to an index. It borrows the names' text; free() its entries. */
#pragma once

#include "softgpu/ptx/parse/lexer.h"

#define NOT_FOUND UINT32_MAX

struct names {
    struct name_entry *entries;
    uint32_t count, capacity;
};

uint32_t names_find(const struct names *names, struct token name, uint32_t scope);

/* Fails the lexer if the scope has the name already. */
bool names_add(struct lexer *lexer, struct names *names, struct token name, uint32_t scope,
               uint32_t index);
