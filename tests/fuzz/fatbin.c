/* A module's image: the fatbin container, its zstd and LZ4 payloads, and a cubin's headers. */
#include "base/fatbin.h"

#include <elf.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "fuzz.h"
#include "softgpu/driver/code/image.h"

enum {
    ENTRY_HEADER_SIZE = 64,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_ARCH_ONLY = 0x100000,
    FLAG_FAMILY_ONLY = 0x200000,
};

static void put_entry(struct buffer *entries, enum image_kind kind, unsigned arch, uint64_t flags)
{
    static const char text[] = ".version 8.0\n.target sm_90\n.entry a() {ret;}\n.entry b() {ret;}";
    char payload[256] = {0};
    size_t size = sizeof text;
    if (flags & FLAG_ZSTD)
        size = ZSTD_compress(payload, sizeof payload, text, sizeof text, 1);
    else if (flags & FLAG_LZ4)
        size = LZ4_compress_default(text, payload, sizeof text, sizeof payload);
    else
        memcpy(payload, text, size);
    uint64_t header[ENTRY_HEADER_SIZE / 8] = {
        kind | (uint64_t)ENTRY_HEADER_SIZE << 32, align_up(size, 8), size,
        (uint64_t)arch << 32 | 8 << 16,           [5] = flags,       [7] = sizeof text};
    put_bytes(entries, header, sizeof header);
    put_bytes(entries, payload, align_up(size, 8));
}

void fuzz_start(void)
{
    static const uint64_t flags[] = {0, FLAG_LZ4, FLAG_ZSTD, FLAG_ARCH_ONLY, FLAG_FAMILY_ONLY};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct buffer seed = {0};
        put_bytes(&seed, (uint8_t[FATBIN_HEADER_SIZE]){0}, FATBIN_HEADER_SIZE);
        put_entry(&seed, IMAGE_CUBIN, 80, 0);
        put_entry(&seed, IMAGE_PTX, 90, flags[i]);
        put_entry(&seed, IMAGE_PTX, 75, FLAG_LZ4);
        fatbin_wrap(&(struct fatbin_entry){.size = seed.size - FATBIN_HEADER_SIZE}, seed.data);
        add_built_seed(&seed);
    }
    static const struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
    } cubin = {{.e_ident = ELFMAG, .e_shoff = sizeof(Elf64_Ehdr), .e_shnum = 2},
               {{.sh_type = SHT_PROGBITS, .sh_size = 20}, {.sh_type = SHT_NOBITS, .sh_size = 900}}};
    add_seed(&cubin, sizeof cubin);
}

/* The guest sends the chosen entry alone, and the host must then find the same one in it. */
static void check_rewrapped(const struct fatbin_entry *entry, unsigned arch, unsigned kinds)
{
    size_t size = FATBIN_HEADER_SIZE + entry->size;
    uint8_t *image = malloc(size);
    REQUIRE(image);
    fatbin_wrap(entry, image);
    memcpy(image + FATBIN_HEADER_SIZE, entry->start, entry->size);
    struct fatbin_entry again;
    struct error error;
    REQUIRE(fatbin_size(image) == size);
    REQUIRE(fatbin_choose(image, size, arch, kinds, &again, &error) == FATBIN_FOUND);
    REQUIRE(again.payload_size == entry->payload_size && again.arch == entry->arch);
    REQUIRE(memcmp(again.payload, entry->payload, entry->payload_size) == 0);
    free(image);
}

static enum fatbin_result check_choice(struct input input, unsigned arch, unsigned kinds)
{
    struct fatbin_entry entry;
    struct error error = {""};
    enum fatbin_result result = fatbin_choose(input.data, input.size, arch, kinds, &entry, &error);
    if (result != FATBIN_FOUND) {
        require_reason(&error);
        return result;
    }
    REQUIRE(range_within(entry.start - input.data, entry.size, 0, input.size));
    REQUIRE(range_within(entry.payload - entry.start, entry.payload_size, 0, entry.size));
    REQUIRE(entry.kind & kinds && entry.arch <= arch);
    check_rewrapped(&entry, arch, kinds);
    return result;
}

static void check_unpacking(struct input input)
{
    char *text;
    struct error error = {""};
    if (image_read_ptx(input.data, 90, &text, &error) != CUDA_SUCCESS) {
        require_reason(&error);
        return;
    }
    struct fatbin_entry entry;
    REQUIRE(fatbin_choose(input.data, input.size, 90, IMAGE_PTX, &entry, &error) == FATBIN_FOUND);
    REQUIRE(strlen(text) <= entry.unpacked_size);
    free(text);
}

void fuzz_one(struct input input)
{
    REQUIRE(cubin_size(input.data, input.size) <= input.size);
    bool malformed = check_choice(input, 90, IMAGE_PTX) == FATBIN_MALFORMED;
    REQUIRE(malformed == (check_choice(input, 89, IMAGE_PTX | IMAGE_CUBIN) == FATBIN_MALFORMED));
    /* The driver is given no size, so the worker hands it only what has passed these checks. */
    if (!malformed)
        check_unpacking(input);
}
