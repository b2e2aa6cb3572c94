/* Reads long options, and answers --help, --version and mistakes alike in every command. */
#pragma once

#include <getopt.h>

#include "base/error.h"

struct command_line {
    const char *name; /* as typed, such as "vgpu run" */
    const char *usage;
    const struct option *options; /* ends with an empty one */
};

/* The next option's value, with its argument in optarg, or 0 at the first word that is not one. */
int command_line_next(const struct command_line *line, int argc, char **argv);

/* Says what is wrong and where help is, and exits with status 2. */
_Noreturn void command_line_refuse(const struct command_line *line, const char *format, ...)
    PRINTF_LIKE(2);
