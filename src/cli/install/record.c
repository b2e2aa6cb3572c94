#include "cli/install/record.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_FOLDER "/etc"

/* The file has one line for each addition: its kind, path and target, with tabs between them. */
static const char *const kind_names[] = {
    [ADDED_FOLDER] = "folder",
    [ADDED_LINK] = "link",
    [ADDED_DROP_IN] = "drop-in",
    [ADDED_FOR_ALL] = "for-all",
};

static bool append(struct record *record, enum addition_kind kind, const char *path,
                   const char *target, struct error *error)
{
    struct addition *grown = realloc(record->additions, (record->count + 1) * sizeof *grown);
    if (!grown)
        return fail(error, "out of memory");
    record->additions = grown;
    struct addition added = {kind, strdup(path), strdup(target)};
    if (!added.path || !added.target) {
        free(added.path);
        free(added.target);
        return fail(error, "out of memory");
    }
    grown[record->count++] = added;
    return true;
}

static void drop(struct record *record, size_t index)
{
    struct addition *gone = &record->additions[index];
    free(gone->path);
    free(gone->target);
    memmove(gone, gone + 1, (--record->count - index) * sizeof *gone);
}

static bool parse_line(struct record *record, char *line, struct error *error)
{
    const char *name = strsep(&line, "\t"), *path = strsep(&line, "\t");
    for (size_t kind = 0; path && *path == '/' && line && kind < COUNT_OF(kind_names); kind++)
        if (!strcmp(name, kind_names[kind]))
            return append(record, kind, path, line, error);
    return fail(error,
                "%.200s" RECORD_PATH " has a line that starts with \"%.40s\" and makes no sense. "
                "Delete that line, or use the version of vgpu that wrote it.",
                record->root.prefix, name);
}

bool record_open(struct record *record, const char *root, struct error *error)
{
    *record = (struct record){0};
    if (!root_lock(&record->root, root, error))
        return false;
    char *text = root_read(&record->root, RECORD_PATH);
    if (!text)
        return errno == ENOENT || fail(error, "cannot read %.200s" RECORD_PATH ": %s",
                                       record->root.prefix, strerror(errno));
    bool parsed = true;
    for (char *rest = text, *line; parsed && (line = strsep(&rest, "\n"));)
        parsed = !*line || *line == '#' || parse_line(record, line, error);
    free(text);
    return parsed;
}

void record_close(struct record *record)
{
    while (record->count)
        drop(record, record->count - 1);
    free(record->additions);
}

static bool save(const struct record *record, struct error *error)
{
    char *text;
    size_t size;
    FILE *output = open_memstream(&text, &size);
    if (!output)
        return fail(error, "out of memory");
    fputs(OWN_FILE_MARK, output);
    for (const struct addition *each = record->additions; each < record->additions + record->count;
         each++)
        fprintf(output, "%s\t%s\t%s\n", kind_names[each->kind], each->path, each->target);
    bool saved = fclose(output) == 0 ? root_write(&record->root, RECORD_PATH, text, error)
                                     : fail(error, "out of memory");
    free(text);
    return saved;
}

/* Gives the count if there is none. */
static size_t find(const struct record *record, enum addition_kind kind, const char *path,
                   const char *target)
{
    size_t i = 0;
    for (const struct addition *each = record->additions; i < record->count; i++, each++)
        if (each->kind == kind && !strcmp(each->path, path) && !strcmp(each->target, target))
            break;
    return i;
}

bool record_has(const struct record *record, enum addition_kind kind, const char *path)
{
    return find(record, kind, path, "") < record->count;
}

bool record_owns_link(const struct record *record, const char *path)
{
    char target[PATH_MAX];
    return root_read_link(&record->root, path, target) &&
           find(record, ADDED_LINK, path, target) < record->count;
}

static bool note(struct record *record, enum addition_kind kind, const char *path,
                 const char *target, struct error *error)
{
    if (find(record, kind, path, target) < record->count)
        return true;
    if (!root_has(&record->root, RECORD_FOLDER) &&
        !(append(record, ADDED_FOLDER, RECORD_FOLDER, "", error) &&
          root_make_folder(&record->root, RECORD_FOLDER, error)))
        return false;
    return append(record, kind, path, target, error) && save(record, error);
}

static void report(struct record *record, const char *verb, const char *path)
{
    printf("%s %s%s\n", verb, record->root.prefix, path);
    record->changed = true;
}

static bool add_parents(struct record *record, const char *path, struct error *error)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (root_has(&record->root, folder))
            continue;
        if (!note(record, ADDED_FOLDER, folder, "", error) ||
            !(root_has(&record->root, folder) || root_make_folder(&record->root, folder, error)))
            return false;
    }
    return true;
}

bool record_add_link(struct record *record, const char *path, const char *target,
                     struct error *error)
{
    const struct root *root = &record->root;
    char present[PATH_MAX];
    if (root_has(root, path) && (!record_owns_link(record, path) ||
                                 (root_read_link(root, path, present) && !strcmp(present, target))))
        return true;
    if (!add_parents(record, path, error) || !note(record, ADDED_LINK, path, target, error) ||
        !root_remove(root, path, error) || !root_make_link(root, path, target, error))
        return false;
    report(record, "linked", path);
    return true;
}

static bool file_starts_with(const struct root *root, const char *path, const char *start,
                             size_t length)
{
    char *text = root_read(root, path);
    bool matches = text && !strncmp(text, start, length);
    free(text);
    return matches;
}

static bool is_own_file(const struct root *root, const char *path)
{
    return file_starts_with(root, path, OWN_FILE_MARK, strlen(OWN_FILE_MARK));
}

bool record_add_drop_in(struct record *record, const char *path, const char *text,
                        struct error *error)
{
    const struct root *root = &record->root;
    if (root_has(root, path) && !is_own_file(root, path))
        return fail(error, "%.150s%.250s is in the way, and vgpu did not write it. Rename it.",
                    root->prefix, path);
    if (!add_parents(record, path, error) || !note(record, ADDED_DROP_IN, path, "", error))
        return false;
    if (file_starts_with(root, path, text, strlen(text) + 1))
        return true;
    if (!root_write(root, path, text, error))
        return false;
    report(record, "wrote", path);
    return true;
}

bool record_add_for_all(struct record *record, struct error *error)
{
    return note(record, ADDED_FOR_ALL, "/", "", error);
}

/* Whatever has taken the place of ours stays. */
static bool undo(struct record *record, size_t index, struct error *error)
{
    const struct root *root = &record->root;
    const struct addition *addition = &record->additions[index];
    const char *path = addition->path;
    char target[PATH_MAX];
    bool is_ours = addition->kind == ADDED_LINK
                       ? root_read_link(root, path, target) && !strcmp(target, addition->target)
                       : addition->kind == ADDED_DROP_IN && is_own_file(root, path);
    if ((is_ours && !root_remove(root, path, error)) ||
        (addition->kind == ADDED_DROP_IN && !root_remove_draft(root, path, error)) ||
        (addition->kind == ADDED_FOLDER && !root_remove_folder(root, path, error)))
        return false;
    if (is_ours)
        report(record, "removed", path);
    drop(record, index);
    return true;
}

static bool has_addition_in(const struct record *record, const char *folder)
{
    size_t length = strlen(folder);
    for (size_t i = 0; i < record->count; i++)
        if (!strncmp(record->additions[i].path, folder, length) &&
            record->additions[i].path[length] == '/')
            return true;
    return false;
}

bool record_undo_drop_in(struct record *record, const char *path, struct error *error)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    size_t index = find(record, ADDED_DROP_IN, path, "");
    if (index == record->count)
        return true;
    if (!undo(record, index, error))
        return false;
    index = find(record, ADDED_FOLDER, folder, "");
    return index == record->count || has_addition_in(record, folder) || undo(record, index, error);
}

bool record_undo(struct record *record, size_t kept, struct error *error)
{
    const struct root *root = &record->root;
    bool made_folder = record_has(record, ADDED_FOLDER, RECORD_FOLDER);
    while (record->count > kept)
        if (!undo(record, record->count - 1, error))
            return false;
    if (record->count)
        return save(record, error);
    return root_remove_draft(root, RECORD_PATH, error) && root_remove(root, RECORD_PATH, error) &&
           (!made_folder || root_remove_folder(root, RECORD_FOLDER, error));
}
