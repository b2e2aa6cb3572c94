#include "guest/cuda/registered/process_mappings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* The kernel's struct procmap_query, which the headers of supported systems lack. */
struct query {
    uint64_t size, flags, address;
    uint64_t start, end, access, page_size, offset, inode;
    uint64_t unused[4];
};

#define QUERY_MAPPING _IOWR('f', 17, struct query)

enum {
    QUERY_SHARED = 0x08, /* the bits below it are those of PROT_READ and the like */
    QUERY_OR_NEXT = 0x10,
};

/* "START-END rwxp OFFSET DEVICE INODE NAME" */
static struct mapping parse(const char *line)
{
    char *rest;
    struct mapping mapping = {.start = strtoull(line, &rest, 16)};
    mapping.end = strtoull(rest + 1, &rest, 16);
    mapping.protection = (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                         (rest[3] == 'x' ? PROT_EXEC : 0);
    mapping.is_shared = rest[4] == 's';
    mapping.inode = strtoull(strchr(strchr(rest, ':'), ' '), NULL, 10);
    return mapping;
}

static void read_list(struct mappings *mappings)
{
    char *line = NULL;
    bool has_room = true;
    for (size_t capacity = 0; has_room && getline(&line, &capacity, mappings->file) > 0;) {
        struct mapping mapping = parse(line);
        has_room = buffer_append(&mappings->list, &mapping, sizeof mapping);
    }
    if (!has_room || !feof(mappings->file))
        mappings->failure = ENOMEM;
    free(line);
}

static bool search_list(struct mappings *mappings, uint64_t address, struct mapping *found)
{
    if (!mappings->list.size)
        read_list(mappings);
    const struct mapping *all = (const struct mapping *)mappings->list.data;
    size_t count = mappings->list.size / sizeof *all, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count)
        *found = all[low];
    return low < count;
}

bool mappings_next(struct mappings *mappings, uint64_t address, struct mapping *found)
{
    /* Those of "self" are empty once the first thread has ended. */
    if (!mappings->file && !(mappings->file = fopen("/proc/thread-self/maps", "re")))
        mappings->failure = errno;
    if (!mappings->file || mappings->failure)
        return false;
    struct query query = {.size = sizeof query, .flags = QUERY_OR_NEXT, .address = address};
    if (mappings->is_listed || ioctl(fileno(mappings->file), QUERY_MAPPING, &query) < 0) {
        mappings->is_listed = true;
        return search_list(mappings, address, found);
    }
    *found = (struct mapping){query.start, query.end, (int)(query.access % QUERY_SHARED),
                              query.access & QUERY_SHARED, query.inode};
    return true;
}

bool mappings_close(struct mappings *mappings, struct error *error)
{
    if (mappings->file)
        fclose(mappings->file);
    buffer_free(&mappings->list);
    return !mappings->failure ||
           fail(error, "the program cannot read its mappings (%s). Check /proc, and its limits",
                strerror(mappings->failure));
}

bool mappings_have_pinned_pages(void)
{
    FILE *file = fopen("/proc/thread-self/status", "re");
    if (!file)
        return false;
    bool has_some = false;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (!strncmp(line, "VmPin:", 6))
            has_some = strtoull(line + 6, NULL, 10);
    fclose(file);
    return has_some;
}
