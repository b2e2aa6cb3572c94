#include "guest/cuda/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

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

bool mappings_read(struct buffer *mappings)
{
    /* Those of "self" are empty once the first thread has ended. */
    FILE *file = fopen("/proc/thread-self/maps", "re");
    if (!file)
        return false;
    char *line = NULL;
    bool has_room = true;
    for (size_t capacity = 0; has_room && getline(&line, &capacity, file) > 0;) {
        struct mapping mapping = parse(line);
        has_room = buffer_append(mappings, &mapping, sizeof mapping);
    }
    bool is_whole = has_room && feof(file);
    free(line);
    fclose(file);
    return is_whole;
}

const struct mapping *mappings_next(const struct buffer *mappings, uint64_t address)
{
    const struct mapping *all = (const struct mapping *)mappings->data;
    size_t count = mappings->size / sizeof *all, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? &all[low] : NULL;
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
