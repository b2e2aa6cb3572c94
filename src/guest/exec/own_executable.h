/* The running executable's imports and symbol table. The object owns a mapping of the file. */
#pragma once

#include <link.h>

#include "base/util.h"

struct own_executable {
    uintptr_t base; /* what the loader added to each address */
    const Elf64_Phdr *segments;
    size_t segment_count;

    const uint8_t *file;
    size_t file_size;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    size_t names_size;
};

/* These two read only what is already in memory. */
struct own_executable own_executable_find(void);
bool own_executable_imports(const struct own_executable *self, const char *name);

/* False, with nothing to close, if the file is stripped or cannot be read. */
bool own_executable_open(struct own_executable *self);
void own_executable_close(struct own_executable *self);

/* NULL unless the symbol is a function in the executable's own code. */
const char *own_executable_function(const struct own_executable *self, const Elf64_Sym *symbol);
