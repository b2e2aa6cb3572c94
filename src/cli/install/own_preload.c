#include "cli/install/own_preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/install/record.h"

#define BLANKS " \t\r"
#define ASSIGNMENT "LD_PRELOAD="

struct search {
    char *value;
    /* Drop-ins count in the order of their names, whichever folder each is in. */
    char done[NAME_MAX + 1], next[PATH_MAX];
};

/* Takes the quotes out of the first word, and returns what follows it. Escapes stay. */
static char *cut_word(char *word)
{
    char *from = word;
    for (char quote = 0; *from && (quote || !strchr(BLANKS, *from)); from++) {
        if (*from == '\\' && from[1]) {
            *word++ = *from++;
            *word++ = *from;
        } else if (quote ? *from == quote : *from == '"' || *from == '\'') {
            quote = (char)(quote ? 0 : *from);
        } else {
            *word++ = *from;
        }
    }
    from += strspn(from, BLANKS);
    *word = '\0';
    return from;
}

static void set_value(struct search *search, const char *value)
{
    free(search->value);
    search->value = value && *value ? strdup(value) : NULL;
}

static void read_line(struct search *search, char *line)
{
    int start = 0;
    if (sscanf(line, " Environment = %n", &start) != 0 || !start)
        return;
    /* With nothing after it, it clears all the variables so far. */
    if (!line[start])
        set_value(search, NULL);
    for (char *word = line + start, *rest; *word; word = rest) {
        rest = cut_word(word);
        if (!strncmp(word, ASSIGNMENT, strlen(ASSIGNMENT)))
            set_value(search, word + strlen(ASSIGNMENT));
    }
}

static void read_file(const struct root *root, const char *path, struct search *search)
{
    char *text = root_read(root, path);
    if (text && strncmp(text, OWN_FILE_MARK, strlen(OWN_FILE_MARK)) != 0) {
        for (char *join; (join = strstr(text, "\\\n"));)
            memset(join, ' ', 2);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            read_line(search, line);
    }
    free(text);
}

static bool note_if_next(const struct root *root, const char *path, void *context)
{
    (void)root;
    struct search *search = context;
    if (strcmp(basename(path), search->done) > 0 &&
        (!*search->next || strcmp(basename(path), basename(search->next)) < 0))
        snprintf(search->next, sizeof search->next, "%s", path);
    return false;
}

static bool find_next(const struct root *root, const char *unit, struct search *search)
{
    char folder[PATH_MAX];
    const char *at = strchr(unit, '@');
    *search->next = '\0';
    for (const char *const *units = unit_folders; *units; units++) {
        snprintf(folder, sizeof folder, "%s/%s.d", *units, unit);
        root_find(root, folder, "*.conf", note_if_next, search);
        snprintf(folder, sizeof folder, "%s/%.*s@.service.d", *units, at ? (int)(at - unit) : 0,
                 unit);
        if (at)
            root_find(root, folder, "*.conf", note_if_next, search);
    }
    snprintf(search->done, sizeof search->done, "%.255s", basename(search->next));
    return *search->next;
}

char *own_preload(const struct root *root, const struct service *service)
{
    struct search search = {0};
    char unit[PATH_MAX];
    if (unit_find(root, service->unit, unit))
        read_file(root, unit, &search);
    while (find_next(root, service->unit, &search))
        read_file(root, search.next, &search);
    return search.value;
}
