#include "base/settings_file.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define UTF8_MARK "\xef\xbb\xbf"

enum {
    LARGEST_FILE = 64 * KIB,
    MOST_WORDS = 512,
};

struct reader {
    const char *variable, *text, *at;
    bool has_variable;
    const char *stray_options; /* a line that gives options to another variable */
};

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* The text has room for twice the size. Each line in it ends with a bare line feed. */
static bool decode(char *bytes, size_t size, char *text, struct error *error)
{
    char *end = text;
    if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff")) {
        size_t room = 2 * size;
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter != -1) {
            iconv(converter, &bytes, &size, &end, &room);
            iconv_close(converter);
        }
    } else {
        end = mempcpy(text, bytes, size);
        size = 0;
    }
    if (size || memchr(text, '\0', end - text))
        return fail(error, "it is not plain text. Save it as UTF-8.");
    *end = '\0';
    for (const char *from = text; *from; from++)
        if (starts_with(from, UTF8_MARK))
            from += strlen(UTF8_MARK) - 1;
        else if (!starts_with(from, "\r\n"))
            *text++ = (char)(*from == '\r' ? '\n' : *from);
    *text = '\0';
    return true;
}

static bool read_text(const char *path, char *text, struct error *error)
{
    static char bytes[LARGEST_FILE + 1];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    bool read = file ? !ferror(file) : errno == ENOENT;
    if (!read)
        fail(error, "%s. Make it a file that this user can read.", strerror(errno));
    if (file)
        fclose(file);
    if (size > LARGEST_FILE)
        return fail(error, "it is over 64 KiB. Leave only settings in it.");
    return read && decode(bytes, size, text, error);
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* Each take_ function copies a part of a value, and returns what follows it. */
static const char *take_quoted(const char *from, char **to)
{
    char quote = *from++;
    for (; *from && *from != quote; from++) {
        bool escapes = quote == '"' && *from == '\\' && from[1] && strchr("\"\\`$\n", from[1]);
        from += escapes;
        if (!escapes || *from != '\n')
            *(*to)++ = *from;
    }
    return from + (*from == quote);
}

static bool starts_comment(const char *at)
{
    return *at == '#' && strchr(BLANKS, at[-1]);
}

/* Quotes in here stay, for the options to be split by. */
static const char *take_bare(const char *from, char **to)
{
    char *end = *to;
    for (char quote = 0; *from && *from != '\n' && (quote || !starts_comment(from)); from++) {
        bool escapes = *from == '\\' && from[1];
        from += escapes;
        if (escapes && *from == '\n')
            continue;
        if (!escapes && strchr("\"'", *from) && (!quote || quote == *from))
            quote = (char)(quote ? 0 : *from);
        *end++ = *from;
        if (escapes || !strchr(BLANKS, *from))
            *to = end;
    }
    return strchrnul(from, '\n');
}

static const char *take_value(const char *from, char *to)
{
    for (from = after_blanks(from); *from == '"' || *from == '\'';)
        from = after_blanks(take_quoted(from, &to));
    from = take_bare(from, &to);
    *to = '\0';
    return from;
}

/* A setting of several lines is often put out of use with one mark. */
static const char *after_comment(const char *from)
{
    const char *end = strchrnul(from, '\n');
    while (*end && end[-1] == '\\' && *after_blanks(end + 1) == '-')
        end = strchrnul(end + 1, '\n');
    return end;
}

static bool refuse_line(const struct reader *reader, const char *line, struct error *error)
{
    unsigned number = 1;
    for (const char *at = reader->text; at < line; at++)
        number += *at == '\n';
    return fail(error,
                "line %u, \"%.*s\", would have no effect. Put all options on one line, after %s=",
                number, (int)min_u64(strcspn(line, "\n"), 100), line, reader->variable);
}

static bool take_line(struct reader *reader, struct error *error)
{
    static char value[2 * LARGEST_FILE + 1];
    const char *line = reader->at, *name = line;
    if (*line == '#' || *line == ';') {
        reader->at = after_comment(line);
        return true;
    }
    if (starts_with(line, "export ") || starts_with(line, "export\t"))
        name = after_blanks(line + strlen("export"));
    size_t length = strspn(name, NAME_CHARACTERS);
    const char *sign = after_blanks(name + length);
    char key[NAME_MAX + 1] = "";
    reader->at = strchrnul(line, '\n');
    if (length && length < sizeof key && *sign == '=') {
        memcpy(key, name, length);
        reader->at = take_value(sign + 1, value);
        setenv(key, value, 1);
    }
    bool has_options = memmem(line, reader->at - line, "--", 2);
    if (!strcmp(key, reader->variable))
        reader->has_variable = true;
    else if (has_options && !*key)
        return refuse_line(reader, line, error);
    else if (*key && strstr(value, "--"))
        reader->stray_options = line;
    return true;
}

static bool load(const char *path, const char *variable, struct error *error)
{
    static char text[2 * LARGEST_FILE + 1];
    struct reader reader = {.variable = variable, .text = text, .at = text};
    if (!read_text(path, text, error))
        return false;
    while (*(reader.at += strspn(reader.at, BLANKS "\n")))
        if (!take_line(&reader, error))
            return false;
    return reader.has_variable || !reader.stray_options ||
           refuse_line(&reader, reader.stray_options, error);
}

/* As systemd splits a variable in a command. The word stays in the text. NULL after the last. */
static char *next_word(char **rest)
{
    char *from = *rest + strspn(*rest, BLANKS "\n"), *word = from, *to = from;
    if (!*from)
        return NULL;
    for (char quote = 0; *from && (quote || !strchr(BLANKS "\n", *from)); from++) {
        if (*from == '\\' && from[1])
            *to++ = *++from;
        else if (quote ? *from == quote : *from == '"' || *from == '\'')
            quote = (char)(quote ? 0 : *from);
        else
            *to++ = *from;
    }
    *rest = from + (*from != '\0');
    *to = '\0';
    return word;
}

static void add_word(const struct command_line *line, const char **words, size_t *count,
                     const char *word)
{
    if (*count == MOST_WORDS)
        command_line_refuse(line, "there are over %d words of options", MOST_WORDS);
    words[(*count)++] = word;
}

void settings_file_apply(const struct command_line *line, const char *variable,
                         const char *subcommand, char **argv)
{
    struct error error;
    if (!load(optarg, variable, &error)) {
        log_line(line->name, "cannot use %.200s: %s", optarg, error.text);
        exit(2);
    }
    static char program[PATH_MAX], options[2 * LARGEST_FILE + 1];
    static const char *words[MOST_WORDS + 1];
    size_t count = 0;
    add_word(line, words, &count, program_invocation_name);
    if (subcommand)
        add_word(line, words, &count, subcommand);
    int own = optind - (optarg == argv[optind - 1] ? 2 : 1);
    for (int i = 1; i < own; i++)
        add_word(line, words, &count, argv[i]);
    const char *set = getenv(variable);
    snprintf(options, sizeof options, "%s", set ? set : "");
    for (char *rest = options, *word; (word = next_word(&rest));) {
        if (starts_with(word, "--set"))
            command_line_refuse(line, "%s cannot hold --settings", variable);
        add_word(line, words, &count, word);
    }
    for (int i = optind; argv[i]; i++)
        add_word(line, words, &count, argv[i]);
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        execv(program, (char *const *)words);
    log_line(line->name, "cannot start again with its settings: %s. Mount /proc.", strerror(errno));
    exit(EXIT_FAILURE);
}
