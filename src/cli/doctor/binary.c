#include "cli/doctor/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The linker's name for this program's own header. */
extern const Elf64_Ehdr __ehdr_start;

static bool is_damaged(struct error *error)
{
    return fail(error, "it is cut short or damaged. Copy or build it again.");
}

static bool read_segments(struct binary *binary, const GElf_Ehdr *header, uint64_t size)
{
    for (int i = 0; i < header->e_phnum; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(binary->elf, i, &segment) ||
            (segment.p_filesz && !range_within(segment.p_offset, segment.p_filesz, 0, size)))
            return false;
        binary->is_executable |= segment.p_type == PT_INTERP;
    }
    return header->e_phnum &&
           range_within(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), 0, size);
}

static void read_dynamic_entry(struct binary *binary, const GElf_Dyn *entry, size_t names)
{
    binary->is_dynamic |= entry->d_tag == DT_NEEDED;
    binary->has_auditor |= entry->d_tag == DT_AUDIT || entry->d_tag == DT_DEPAUDIT;
    binary->is_executable |= entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_PIE;
    if (entry->d_tag == DT_SONAME)
        binary->soname = elf_strptr(binary->elf, names, entry->d_un.d_val);
    if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH)
        binary->search_path = elf_strptr(binary->elf, names, entry->d_un.d_val);
}

static Elf_Scn *find_section(const struct binary *binary, unsigned type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

/* From the segment, as the loader reads it. Sections may be absent, or tell another story. */
static bool read_dynamic(struct binary *binary)
{
    GElf_Shdr section;
    size_t names = find_section(binary, SHT_DYNAMIC, &section) ? section.sh_link : SHN_UNDEF;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
        if (segment.p_type != PT_DYNAMIC)
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(binary->elf, segment.p_offset, segment.p_filesz, ELF_T_DYN);
        if (!data)
            return false;
        GElf_Dyn entry;
        for (int j = 0; gelf_getdyn(data, j, &entry) && entry.d_tag != DT_NULL; j++)
            read_dynamic_entry(binary, &entry, names);
    }
    return true;
}

static bool changes_user(int fd, const struct stat *file)
{
    return (file->st_mode & S_ISUID && file->st_uid != getuid()) ||
           (file->st_mode & S_ISGID && file->st_gid != getgid()) ||
           (getuid() && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static bool read_binary(struct binary *binary, struct error *error)
{
    struct stat file;
    if (binary->fd < 0 || fstat(binary->fd, &file) < 0)
        return fail(error, "%s. Check its name and permissions.", strerror(errno));
    char magic[SELFMAG] = "";
    if (!S_ISREG(file.st_mode) || read(binary->fd, magic, SELFMAG) < 0 ||
        memcmp(magic, ELFMAG, SELFMAG) != 0)
        return fail(error, "it is %s. Name the executable or the library that uses CUDA.",
                    memcmp(magic, "#!", 2) ? "not an ELF file" : "a script");
    binary->changes_user = changes_user(binary->fd, &file);
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    if (!gelf_getehdr(binary->elf, &header))
        return is_damaged(error);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine)
        return fail(error, "it is for another kind of processor. Use a 64-bit build for this one.");
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return fail(error, "it is neither an executable nor a shared library. Name one of those.");
    binary->is_executable = header.e_type == ET_EXEC;
    return (read_segments(binary, &header, file.st_size) && read_dynamic(binary)) ||
           is_damaged(error);
}

bool binary_open(struct binary *binary, const char *path, struct error *error)
{
    *binary = (struct binary){path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (read_binary(binary, error))
        return true;
    binary_close(binary);
    return fail_context(error, "cannot read %.300s", path);
}

void binary_close(struct binary *binary)
{
    elf_end(binary->elf);
    if (binary->fd >= 0)
        close(binary->fd);
}

Elf_Data binary_section(const struct binary *binary, const char *name)
{
    size_t names = SHN_UNDEF;
    elf_getshdrstrndx(binary->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        GElf_Shdr header;
        const char *its_name =
            gelf_getshdr(section, &header) ? elf_strptr(binary->elf, names, header.sh_name) : NULL;
        Elf_Data *data = its_name && !strcmp(its_name, name) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return *data;
    }
    return (Elf_Data){0};
}

void binary_visit_symbols(const struct binary *binary, unsigned table, symbol_visitor *visit,
                          void *context)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(binary, table, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
        if (name)
            visit(name, symbol.st_shndx != SHN_UNDEF, context);
    }
}
