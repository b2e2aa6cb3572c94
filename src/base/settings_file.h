/*
 * The files in /etc/vgpu, whose lines are NAME=VALUE. They mean what they would to systemd, and may
 * also have what it ignores or misreads: "export", a comment after a value, a byte order mark,
 * UTF-16.
 */
#pragma once

#include "base/command_line.h"

/*
 * For "--settings FILE", which command_line_next has just returned. Puts the file's variables in
 * the environment, and starts this program again, so that the loader sees them too. The words of
 * one variable take the option's place. A missing file counts as empty. A mistake gives status 2.
 */
_Noreturn void settings_file_apply(const struct command_line *line, const char *variable,
                                   const char *subcommand, char **argv);
