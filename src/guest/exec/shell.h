/*
 * system and popen hand "environ" to a shell by calls that cannot be hooked, and changing it would
 * disturb other threads. So what the shell lacks is put in front of its command.
 */
#pragma once

typedef int command_user(const char *command, void *context);

/* Returns what "use" returns. It gets the command itself when the environment lacks nothing. */
int with_shell_command(const char *command, command_user *use, void *context);
