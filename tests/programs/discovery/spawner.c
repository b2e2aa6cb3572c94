/*
 * spawner WAY PROGRAM [NAME=VALUE]...
 * Starts the program in the named way, with only the given variables. For system and popen, the
 * program is a command. Any malloc on the way to an exec or a spawn ends the process.
 */
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILED = 100,
    ALLOCATED = 101,
};

static volatile bool may_allocate = true;

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    if (!may_allocate)
        _exit(ALLOCATED);
    return __libc_malloc(size);
}

static int status_of(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : FAILED;
}

static int await(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status_of(status) : FAILED;
}

static int through_pipe(const char *command)
{
    FILE *output = popen(command, "r");
    if (!output)
        return FAILED;
    for (int c; (c = getc(output)) != EOF;)
        putchar(c);
    return status_of(pclose(output));
}

static int after_vfork(char **argv, char **envp)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        execve(argv[0], argv, envp);
        _exit(FAILED);
    }
    return await(child);
}

static void replace_self(const char *way, char **argv, char **envp)
{
    if (!strcmp(way, "execl"))
        execl(argv[0], argv[0], NULL);
    else if (!strcmp(way, "execlp"))
        execlp(argv[0], argv[0], NULL);
    else if (!strcmp(way, "execle"))
        execle(argv[0], argv[0], NULL, envp);
    else if (!strcmp(way, "execv"))
        execv(argv[0], argv);
    else if (!strcmp(way, "execvp"))
        execvp(argv[0], argv);
    else if (!strcmp(way, "execve"))
        execve(argv[0], argv, envp);
    else if (!strcmp(way, "execvpe"))
        execvpe(argv[0], argv, envp);
    else if (!strcmp(way, "fexecve"))
        fexecve(open(argv[0], O_RDONLY), argv, envp);
    else if (!strcmp(way, "execveat"))
        execveat(AT_FDCWD, argv[0], argv, envp, 0);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return FAILED;
    const char *way = argv[1];
    char *words[] = {argv[2], NULL}, **envp = argv + 3;
    clearenv();
    if (*envp)
        environ = envp;
    if (!strcmp(way, "system"))
        return status_of(system(words[0]));
    if (!strcmp(way, "popen"))
        return through_pipe(words[0]);

    may_allocate = false;
    pid_t child = 0;
    if (!strcmp(way, "vfork"))
        return after_vfork(words, envp);
    if (!strcmp(way, "posix_spawn"))
        posix_spawn(&child, words[0], NULL, NULL, words, envp);
    else if (!strcmp(way, "posix_spawnp"))
        posix_spawnp(&child, words[0], NULL, NULL, words, envp);
    else
        replace_self(way, words, envp);
    return await(child);
}
