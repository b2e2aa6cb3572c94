#include "base/command_line.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"

void command_line_refuse(const struct command_line *line, const char *format, ...)
{
    struct error mistake;
    va_list args;
    va_start(args, format);
    vsnprintf(mistake.text, sizeof mistake.text, format, args);
    va_end(args);
    log_line(line->name, "%s. See \"%s --help\".", mistake.text, line->name);
    exit(2);
}

int command_line_next(const struct command_line *line, int argc, char **argv)
{
    const char *word = optind < argc ? argv[optind] : "";
    int option = getopt_long(argc, argv, "+:", line->options, NULL);
    if (option == -1)
        return 0;
    /* A script with Windows' line ends, or a pasted value, brings blanks. */
    if (option != '?' && option != ':' && optarg)
        optarg = text_trim(optarg);
    if (option == ':' || (option != '?' && optarg && !*optarg))
        command_line_refuse(line, "%s needs a value", word);
    if (option != '?')
        return option;

    if (!strcmp(word, "--help") || !strcmp(word, "-h"))
        fputs(line->usage, stdout);
    else if (!strcmp(word, "--version"))
        puts("vgpu " VGPU_VERSION);
    else
        command_line_refuse(line, "there is no option %s", word);
    exit(EXIT_SUCCESS);
}

int command_line_next_among(const struct command_line *line, int argc, char **argv,
                            struct words *words)
{
    for (bool only_words = false; optind < argc; optind++) {
        if (!only_words && !strcmp(argv[optind], "--")) {
            only_words = true;
            continue;
        }
        int option = only_words ? 0 : command_line_next(line, argc, argv);
        if (option)
            return option;
        bool full = words->count == min_u64(words->most, COUNT_OF(words->at));
        if (full && words->excess)
            command_line_refuse(line, "%s", words->excess);
        if (full)
            command_line_refuse(line, "\"%s\" is not an option", argv[optind]);
        words->at[words->count++] = text_trim(argv[optind]);
    }
    return 0;
}

unsigned command_line_seconds(const struct command_line *line, const char *option, const char *text)
{
    uint64_t time;
    struct error ignored;
    uint64_t seconds =
        duration_parse(text, &time, &ignored) && !(time % SECOND) ? time / SECOND : 0;
    if (seconds < 1 || seconds > 86400)
        command_line_refuse(line, "%s needs a number of seconds, from 1 to 86400", option);
    return seconds;
}
