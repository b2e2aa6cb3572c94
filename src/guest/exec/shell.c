#include "guest/exec/shell.h"

#include <string.h>
#include <unistd.h>

#include "guest/exec/inheritance.h"
#include "guest/exec/scratch.h"

#define QUOTED_QUOTE "'\\''"

struct shell {
    const char *command;
    char *const *given, *const *wanted;
    command_user *use;
    void *context;
};

/* With no space it only measures. */
struct text {
    char *space;
    size_t length;
};

static void put(struct text *text, const char *bytes, size_t length)
{
    if (text->space)
        memcpy(text->space + text->length, bytes, length);
    text->length += length;
}

static void put_words(struct text *text, const char *words)
{
    put(text, words, strlen(words));
}

static void put_quoted(struct text *text, const char *word)
{
    put_words(text, "'");
    for (; *word; word++) {
        if (*word == '\'')
            put_words(text, QUOTED_QUOTE);
        else
            put(text, word, 1);
    }
    put_words(text, "'");
}

static bool is_carried(const char *variable)
{
    return !strncmp(variable, "LD_", strlen("LD_")) || !strncmp(variable, "VGPU_", strlen("VGPU_"));
}

static bool is_given(const struct shell *shell, const char *variable)
{
    for (char *const *given = shell->given; given && *given; given++)
        if (*given == variable)
            return true;
    return false;
}

/* The second shell has the hook, so the command may clear the environment in its turn. */
static size_t write_command(const struct shell *shell, char *space)
{
    struct text text = {space, 0};
    for (char *const *variable = shell->wanted; *variable; variable++) {
        if (is_carried(*variable) && !is_given(shell, *variable)) {
            put_words(&text, "export ");
            put_quoted(&text, *variable);
            put_words(&text, "; ");
        }
    }
    put_words(&text, "exec /bin/sh -c -- ");
    put_quoted(&text, shell->command);
    put(&text, " sh", sizeof " sh");
    return text.length;
}

static int write_and_use(void *space, void *context)
{
    const struct shell *shell = context;
    if (space)
        write_command(shell, space);
    return shell->use(space ? space : shell->command, shell->context);
}

static int use_environment(char *const *wanted, void *context)
{
    struct shell *shell = context;
    if (wanted == shell->given)
        return shell->use(shell->command, shell->context);
    shell->wanted = wanted;
    return with_scratch(write_command(shell, NULL), write_and_use, shell);
}

int with_shell_command(const char *command, command_user *use, void *context)
{
    if (!command)
        return use(command, context);
    struct shell shell = {command, environ, NULL, use, context};
    return with_inheritance(NULL, shell.given, use_environment, &shell);
}
