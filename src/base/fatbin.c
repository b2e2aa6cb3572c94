#include "base/fatbin.h"

#include <elf.h>
#include <string.h>

#define FATBIN_MAGIC 0xBA55ED50u
#define WRAPPER_MAGIC 0x466243B1u
#define ELF_MAGIC 0x464C457Fu

enum {
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ARCH_ONLY = 0x100000,
    FLAG_FAMILY_ONLY = 0x200000,
};

struct container_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t entries_size;
};

struct entry_header {
    uint16_t kind;
    uint16_t format_version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t compressed_size;
    uint32_t options_offset;
    uint16_t minor, major;
    uint32_t arch;
    uint32_t name_offset, name_size;
    uint64_t flags;
    uint64_t reserved;
    uint64_t unpacked_size;
};

static bool starts_with(const uint8_t *bytes, uint32_t magic)
{
    for (unsigned i = 0; i < sizeof magic; i++)
        if (bytes[i] != (uint8_t)(magic >> (8 * i)))
            return false;
    return true;
}

bool fatbin_is(const void *image)
{
    return starts_with(image, FATBIN_MAGIC);
}

bool fatbin_is_wrapper(const void *image)
{
    return starts_with(image, WRAPPER_MAGIC);
}

bool cubin_is(const void *image)
{
    return starts_with(image, ELF_MAGIC);
}

uint64_t cubin_size(const void *image, uint64_t limit)
{
    Elf64_Ehdr header;
    if (limit < sizeof header)
        return 0;
    memcpy(&header, image, sizeof header);
    uint64_t sections = header.e_shnum * sizeof(Elf64_Shdr);
    uint64_t segments = header.e_phnum * sizeof(Elf64_Phdr);
    if (!range_within(header.e_shoff, sections, 0, limit) ||
        !range_within(header.e_phoff, segments, 0, limit))
        return 0;
    uint64_t size = max_u64(header.e_shoff + sections, header.e_phoff + segments);
    for (uint64_t offset = 0; offset < sections; offset += sizeof(Elf64_Shdr)) {
        Elf64_Shdr section;
        memcpy(&section, (const uint8_t *)image + header.e_shoff + offset, sizeof section);
        /* Only these kinds surely have bytes in the file; NVIDIA's own kinds may describe memory.
         */
        if (section.sh_type == SHT_NOBITS || section.sh_type >= SHT_LOOS)
            continue;
        if (!range_within(section.sh_offset, section.sh_size, 0, limit))
            return 0;
        size = max_u64(size, section.sh_offset + section.sh_size);
    }
    return max_u64(size, sizeof header);
}

uint64_t fatbin_size(const void *image)
{
    struct container_header header;
    memcpy(&header, image, sizeof header);
    return header.header_size + header.entries_size;
}

static bool read_entry(const uint8_t *at, size_t left, struct fatbin_entry *entry)
{
    struct entry_header header;
    if (left < sizeof header)
        return false;
    memcpy(&header, at, sizeof header);
    bool packed = header.flags & (FLAG_LZ4 | FLAG_ZSTD);
    if (header.header_size < sizeof header ||
        !range_within(header.header_size, header.padded_size, 0, left) ||
        (packed && header.compressed_size > header.padded_size))
        return false;

    *entry = (struct fatbin_entry){
        .start = at,
        .size = header.header_size + header.padded_size,
        .payload = at + header.header_size,
        .payload_size = packed ? header.compressed_size : header.padded_size,
        .unpacked_size = packed ? header.unpacked_size : header.padded_size,
        .kind = header.kind,
        .arch = header.arch,
        .arch_only = header.flags & FLAG_ARCH_ONLY,
        .family_only = header.flags & FLAG_FAMILY_ONLY,
        .version = header.major * 10u + header.minor,
    };
    if (packed)
        entry->compression = header.flags & FLAG_ZSTD ? FATBIN_ZSTD : FATBIN_LZ4;
    else if (header.unpacked_size > header.padded_size)
        entry->compression = FATBIN_UNKNOWN;
    return true;
}

static bool is_code(const struct fatbin_entry *entry)
{
    return entry->kind == IMAGE_PTX || entry->kind == IMAGE_CUBIN;
}

/* Each of these is a family of its own, though its number lies among those of other GPUs. */
static bool is_tegra(unsigned arch)
{
    static const unsigned tegras[] = {32, 53, 62, 72, 87, 88, 101, 110};
    for (size_t i = 0; i < COUNT_OF(tegras); i++)
        if (arch == tegras[i])
            return true;
    return false;
}

static bool runs_on(const struct fatbin_entry *entry, unsigned arch)
{
    if (entry->arch >= arch || entry->arch_only)
        return entry->arch == arch;
    if (entry->kind == IMAGE_PTX && !entry->family_only)
        return true;
    return entry->arch / 10 == arch / 10 && !is_tegra(entry->arch) && !is_tegra(arch);
}

/*
 * 0 if the device cannot run the entry. As in NVIDIA's driver, machine code beats PTX, then the
 * nearest architecture wins, then the most specific target.
 */
static uint64_t rank(const struct fatbin_entry *entry, unsigned arch, unsigned kinds)
{
    if (!is_code(entry) || !(entry->kind & kinds) || !runs_on(entry, arch))
        return 0;
    unsigned specific = entry->arch_only ? 2 : entry->family_only;
    /* Specific targets are for real hardware, which is what runs cubins. */
    unsigned suits = kinds & IMAGE_CUBIN ? specific : 2 - specific;
    return (uint64_t)entry->kind << 40 | (uint64_t)entry->arch << 2 | suits;
}

static bool read_container(const void *image, size_t size, struct container_header *header,
                           struct error *error)
{
    *header = (struct container_header){0};
    if (size >= sizeof *header)
        memcpy(header, image, sizeof *header);
    return (header->magic == FATBIN_MAGIC && header->header_size >= sizeof *header &&
            range_within(header->header_size, header->entries_size, 0, size)) ||
           fail(error, "the fatbin's header is damaged or cut short");
}

bool fatbin_sole_entry(const void *image, size_t size, struct fatbin_entry *entry,
                       struct error *error)
{
    struct container_header header;
    if (!read_container(image, size, &header, error))
        return false;
    if (!read_entry((const uint8_t *)image + header.header_size, header.entries_size, entry))
        return fail(error, "the fatbin's entry is damaged");
    return (entry->size == header.entries_size && is_code(entry)) ||
           fail(error, "the fatbin must hold just one entry, of PTX or machine code");
}

enum fatbin_result fatbin_choose(const void *image, size_t size, unsigned arch, unsigned kinds,
                                 struct fatbin_entry *best, struct error *error)
{
    struct container_header header;
    if (!read_container(image, size, &header, error))
        return FATBIN_MALFORMED;

    uint64_t best_rank = 0;
    const uint8_t *entries = (const uint8_t *)image + header.header_size;
    struct fatbin_entry entry;
    for (size_t offset = 0; offset < header.entries_size; offset += entry.size) {
        if (!read_entry(entries + offset, header.entries_size - offset, &entry)) {
            fail(error, "the fatbin's entry at byte %zu is damaged", offset + header.header_size);
            return FATBIN_MALFORMED;
        }
        uint64_t entry_rank = rank(&entry, arch, kinds);
        if (entry_rank > best_rank) {
            best_rank = entry_rank;
            *best = entry;
        }
    }
    if (best_rank)
        return FATBIN_FOUND;
    fail(error,
         "the program has no %s for compute capability %u.%u. Rebuild it with \"-gencode "
         "arch=compute_%u,code=compute_%u\"",
         kinds & IMAGE_CUBIN ? "machine code or PTX" : "PTX", arch / 10, arch % 10, arch, arch);
    return FATBIN_NO_IMAGE;
}

void fatbin_wrap(const struct fatbin_entry *entry, uint8_t header[FATBIN_HEADER_SIZE])
{
    struct container_header container = {FATBIN_MAGIC, 1, FATBIN_HEADER_SIZE, entry->size};
    memcpy(header, &container, sizeof container);
}
