/* An ELF file, which may be damaged or hostile. Text and bytes belong to it until it is closed. */
#pragma once

#include <gelf.h>

#include "base/error.h"

struct binary {
    const char *path; /* the caller's */
    int fd;
    Elf *elf;
    bool is_executable; /* and not a library */
    bool is_dynamic;
    bool changes_user;                /* setuid, setgid or file capabilities */
    bool has_auditor;                 /* a library that the loader would run even for a listing */
    const char *soname, *search_path; /* or NULL */
};

/* Fails for anything but a whole executable or library for this machine. */
bool binary_open(struct binary *binary, const char *path, struct error *error);
void binary_close(struct binary *binary);

/* Empty if there is no such section. */
Elf_Data binary_section(const struct binary *binary, const char *name);

typedef void symbol_visitor(const char *name, bool is_defined, void *context);

/* The table is SHT_DYNSYM or SHT_SYMTAB. */
void binary_visit_symbols(const struct binary *binary, unsigned table, symbol_visitor *visit,
                          void *context);
