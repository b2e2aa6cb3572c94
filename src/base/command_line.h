/* Reads long options, and answers --help, --version and mistakes alike in every command. */
#pragma once

#include <getopt.h>
#include <stddef.h>

#include "base/error.h"

struct command_line {
    const char *name; /* as typed, such as "vgpu run" */
    const char *usage;
    const struct option *options; /* ends with an empty one */
};

/* The next option's value, with its argument in optarg, or 0 at the first word that is not one. */
int command_line_next(const struct command_line *line, int argc, char **argv);

/* The words among a command's options. The caller sets the first two fields. */
struct words {
    size_t most;
    const char *excess; /* what to say of one word too many, or NULL for the usual */
    size_t count;
    const char *at[2];
};

/* The same for a command whose options and words may mix. It gathers the words, and 0 is the end.
 */
int command_line_next_among(const struct command_line *line, int argc, char **argv,
                            struct words *words);

/* Reads a time limit, or refuses it. */
unsigned command_line_seconds(const struct command_line *line, const char *option,
                              const char *text);

/* Says what is wrong and where help is, and exits with status 2. */
_Noreturn void command_line_refuse(const struct command_line *line, const char *format, ...)
    PRINTF_LIKE(2);
