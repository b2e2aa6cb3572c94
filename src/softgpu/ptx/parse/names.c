#include "softgpu/ptx/parse/names.h"

#include <stdlib.h>

struct name_entry {
    struct token name;
    uint32_t scope, index;
};

static struct name_entry *probe(const struct names *names, struct token name, uint32_t scope)
{
    /* Seeded by an address, so that no text can be written to collide. */
    uint64_t hash = (uintptr_t)names->entries ^ (uint64_t)scope << 24;
    for (uint32_t i = 0; i < name.length; i++) {
        hash = (hash ^ (uint8_t)name.text[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        struct name_entry *entry = &names->entries[hash & (names->capacity - 1)];
        if (!entry->name.text || (entry->scope == scope && entry->name.length == name.length &&
                                  memcmp(entry->name.text, name.text, name.length) == 0))
            return entry;
    }
}

uint32_t names_find(const struct names *names, struct token name, uint32_t scope)
{
    if (!names->count)
        return NOT_FOUND;
    const struct name_entry *entry = probe(names, name, scope);
    return entry->name.text ? entry->index : NOT_FOUND;
}

static bool enlarge(struct names *names)
{
    struct names larger = {.count = names->count,
                           .capacity = names->capacity ? 2 * names->capacity : 64};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (uint32_t i = 0; i < names->capacity; i++)
        if (names->entries[i].name.text)
            *probe(&larger, names->entries[i].name, names->entries[i].scope) = names->entries[i];
    free(names->entries);
    *names = larger;
    return true;
}

bool names_add(struct lexer *lexer, struct names *names, struct token name, uint32_t scope,
               uint32_t index)
{
    if (2 * names->count >= names->capacity && !enlarge(names))
        return lex_out_of_memory(lexer);
    struct name_entry *entry = probe(names, name, scope);
    if (entry->name.text)
        return lex_fail(lexer, "\"%.*s\" is declared twice", TOKEN_TEXT(name));
    *entry = (struct name_entry){name, scope, index};
    names->count++;
    return true;
}
