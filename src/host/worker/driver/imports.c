#include "host/worker/driver/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The loader has made addresses absolute. 0 if the library has none with this tag. */
static uintptr_t dynamic_value(const struct link_map *library, int tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void **find_slot(const struct link_map *library, const char *name)
{
    const Elf64_Rela *calls = (const void *)dynamic_value(library, DT_JMPREL);
    const Elf64_Sym *symbols = (const void *)dynamic_value(library, DT_SYMTAB);
    const char *names = (const void *)dynamic_value(library, DT_STRTAB);
    size_t count =
        calls && symbols && names ? dynamic_value(library, DT_PLTRELSZ) / sizeof *calls : 0;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, name))
            return (void **)(library->l_addr + calls[i].r_offset);
    return NULL;
}

bool import_redirect(const void *in_library, const char *name, void *replacement)
{
    Dl_info unused;
    void *library;
    void **slot =
        dladdr1(in_library, &unused, &library, RTLD_DL_LINKMAP) ? find_slot(library, name) : NULL;
    uintptr_t page_size = getpagesize();
    if (!slot ||
        mprotect((void *)((uintptr_t)slot & -page_size), page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    *slot = replacement;
    return true;
}
