/*
 * Reads the loader's lists, LD_PRELOAD and LD_LIBRARY_PATH, and tells vgpu's entries from others.
 * An entry points into the caller's text.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define PRELOAD_SEPARATORS ": "
#define FOLDER_SEPARATORS ":;"

struct entry {
    const char *text;
    size_t length;
};

/* Start with a zeroed entry. Empty entries count, as they mean the current folder. */
static inline bool entry_next(const char *list, const char *separators, struct entry *entry)
{
    if (!list || !*list || (entry->text && !entry->text[entry->length]))
        return false;
    entry->text = entry->text ? entry->text + entry->length + 1 : list;
    entry->length = strcspn(entry->text, separators);
    return true;
}

static inline struct entry entry_file_name(struct entry path)
{
    const char *slash = memrchr(path.text, '/', path.length);
    return slash ? (struct entry){slash + 1, path.text + path.length - slash - 1} : path;
}

static inline bool entry_equals(struct entry a, struct entry b)
{
    return a.length == b.length && !memcmp(a.text, b.text, a.length);
}

static inline bool entry_ends_with(struct entry entry, const char *ending)
{
    size_t length = strlen(ending);
    return entry.length >= length && !memcmp(entry.text + entry.length - length, ending, length);
}

/* These two know the files of any installed tree, since a nested run may come from another. */
static inline bool is_guest_library(struct entry entry)
{
    return !strncmp(entry_file_name(entry).text, "libvgpu-", strlen("libvgpu-"));
}

static inline bool is_guest_folder(struct entry entry)
{
    return entry_ends_with(entry, "/lib/vgpu/guest");
}
