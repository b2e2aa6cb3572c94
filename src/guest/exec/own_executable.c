#include "guest/exec/own_executable.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int take_first(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    *(struct own_executable *)context = (struct own_executable){
        object->dlpi_addr, object->dlpi_phdr, .segment_count = object->dlpi_phnum};
    return 1;
}

struct own_executable own_executable_find(void)
{
    struct own_executable self = {0};
    dl_iterate_phdr(take_first, &self);
    return self;
}

static uint64_t dynamic_value(const struct own_executable *self, int64_t tag)
{
    for (size_t i = 0; i < self->segment_count; i++) {
        if (self->segments[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(self->base + self->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

static bool is_loaded(const struct own_executable *self, uint64_t address, uint64_t size,
                      unsigned flags)
{
    for (size_t i = 0; i < self->segment_count; i++) {
        const Elf64_Phdr *segment = &self->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & flags &&
            range_within(address, size, segment->p_vaddr, segment->p_memsz))
            return true;
    }
    return false;
}

bool own_executable_imports(const struct own_executable *self, const char *name)
{
    uint64_t names = dynamic_value(self, DT_STRTAB), size = dynamic_value(self, DT_STRSZ);
    /* The loader adds the base in place, unless the dynamic section is read-only. */
    if (is_loaded(self, names - self->base, size, PF_R))
        names -= self->base;
    return is_loaded(self, names, size, PF_R) &&
           memmem((const void *)(self->base + names), size, name, strlen(name) + 1);
}

static const void *part(const struct own_executable *self, uint64_t offset, uint64_t size,
                        size_t alignment)
{
    bool fits = offset % alignment == 0 && range_within(offset, size, 0, self->file_size);
    return fits ? self->file + offset : NULL;
}

static bool is_what_runs(const struct own_executable *self, const Elf64_Ehdr *header)
{
    size_t size = self->segment_count * sizeof(Elf64_Phdr);
    const void *segments = part(self, header->e_phoff, size, 1);
    return segments && !memcmp(segments, self->segments, size);
}

static bool find_symbols(struct own_executable *self)
{
    const Elf64_Ehdr *header = part(self, 0, sizeof *header, 1);
    if (!header || !is_what_runs(self, header))
        return false;
    const Elf64_Shdr *sections =
        part(self, header->e_shoff, header->e_shnum * sizeof *sections, _Alignof(Elf64_Shdr));
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *names = &sections[sections[i].sh_link];
        self->symbols = part(self, sections[i].sh_offset, sections[i].sh_size, _Alignof(Elf64_Sym));
        self->symbol_count = sections[i].sh_size / sizeof(Elf64_Sym);
        self->names = part(self, names->sh_offset, names->sh_size, 1);
        self->names_size = names->sh_size;
        return self->symbols && self->names && self->names_size &&
               !self->names[self->names_size - 1];
    }
    return false;
}

static bool open_as(struct own_executable *self, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    self->file_size = fstat(fd, &status) == 0 ? status.st_size : 0;
    self->file = mmap(NULL, self->file_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (self->file == MAP_FAILED)
        return false;
    if (find_symbols(self))
        return true;
    own_executable_close(self);
    return false;
}

/* The second name serves without /proc, and when the loader itself was run as the program. */
bool own_executable_open(struct own_executable *self)
{
    return open_as(self, "/proc/self/exe") ||
           (strchr(program_invocation_name, '/') && open_as(self, program_invocation_name));
}

void own_executable_close(struct own_executable *self)
{
    munmap((void *)self->file, self->file_size);
}

const char *own_executable_function(const struct own_executable *self, const Elf64_Sym *symbol)
{
    bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                       symbol->st_shndx != SHN_UNDEF && symbol->st_name < self->names_size &&
                       is_loaded(self, symbol->st_value, symbol->st_size, PF_X);
    return is_function ? self->names + symbol->st_name : NULL;
}
