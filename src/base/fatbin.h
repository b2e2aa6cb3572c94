/* Reads NVIDIA's fatbin container. Entries point into the caller's bytes; nothing is allocated. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum {
    FATBIN_HEADER_SIZE = 16
};

/* The values are bits, so that a set of kinds is their sum. */
enum image_kind {
    IMAGE_PTX = 1,
    IMAGE_CUBIN = 2,
};

enum fatbin_compression {
    FATBIN_PLAIN,
    FATBIN_LZ4,
    FATBIN_ZSTD,
    FATBIN_UNKNOWN,
};

struct fatbin_entry {
    const uint8_t *start; /* the entry with its own header */
    size_t size;
    const uint8_t *payload;
    size_t payload_size;
    uint64_t unpacked_size;
    enum image_kind kind;
    enum fatbin_compression compression;
    unsigned arch;    /* 90 for sm_90 */
    bool arch_only;   /* sm_90a: runs on that architecture alone */
    bool family_only; /* sm_100f: runs on later members of that family too */
    unsigned version; /* of the PTX ISA: 90 for 9.0 */
};

enum fatbin_result {
    FATBIN_FOUND,
    FATBIN_NO_IMAGE,
    FATBIN_MALFORMED,
};

/* Whether the image starts with a fatbin's magic number. Stops reading at the first difference. */
bool fatbin_is(const void *image);

/* The whole container's size, as its header claims. */
uint64_t fatbin_size(const void *image);

/* Picks the entry that a device of this architecture runs best, among the given kinds. */
enum fatbin_result fatbin_choose(const void *image, size_t size, unsigned arch, unsigned kinds,
                                 struct fatbin_entry *best, struct error *error);

/* Reads a fatbin such as fatbin_wrap makes: one entry, of PTX or machine code. */
bool fatbin_sole_entry(const void *image, size_t size, struct fatbin_entry *entry,
                       struct error *error);

/* Writes the header that makes one entry, placed right after it, a fatbin of its own. */
void fatbin_wrap(const struct fatbin_entry *entry, uint8_t header[FATBIN_HEADER_SIZE]);

/* What nvcc passes to the runtime in place of the fatbin itself. */
struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
};

bool fatbin_is_wrapper(const void *image);

/* A cubin is an ELF file. */
bool cubin_is(const void *image);

/* The size that its headers imply, or 0 if that is over the limit. Reads nothing past the limit. */
uint64_t cubin_size(const void *image, uint64_t limit);
