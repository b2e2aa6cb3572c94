#include "cli/private_server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"

static bool make_private_folder(struct private_server *server, struct error *error)
{
    /* A socket's path is short, so a long TMPDIR cannot hold one. */
    const char *temporary = getenv("TMPDIR");
    if (!temporary || *temporary != '/' || strlen(temporary) > 64)
        temporary = "/tmp";
    snprintf(server->folder, sizeof server->folder, "%.64s/vgpu-XXXXXX", temporary);
    if (!mkdtemp(server->folder))
        return fail(error, "cannot create a folder in %s: %s. Set TMPDIR to a writable one.",
                    temporary, strerror(errno));
    snprintf(server->address, sizeof server->address, "unix:%s/vgpu.sock", server->folder);
    return true;
}

/* The words end with NULL. */
static _Noreturn void become_server(const char *program, const char *const *words,
                                    const char *address, int ready)
{
    /* Out of the terminal's reach, so that it outlasts a command that handles Ctrl-C. */
    setsid();
    /* This is how it is stopped, even if our own caller ignores it. */
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    char ready_text[16];
    if (ready <= STDERR_FILENO)
        ready = fcntl(ready, F_DUPFD, STDERR_FILENO + 1);
    fcntl(ready, F_SETFD, 0);
    snprintf(ready_text, sizeof ready_text, "%d", ready);
    const char *argv[16];
    size_t count = 0;
    for (; words[count]; count++)
        argv[count] = words[count];
    const char *common[] = {"--listen", address, "--ready-fd", ready_text, NULL};
    memcpy(argv + count, common, sizeof common);
    execv(program, (char *const *)argv);
    log_line("vgpu", "cannot run %s: %s", program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static bool spawn(struct private_server *server, const char *program, const char *const *words,
                  struct error *error)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        return fail(error, "cannot create a pipe: %s. %s", strerror(errno),
                    remedy_for(errno, "Try again."));
    server->pid = fork();
    if (server->pid == 0)
        become_server(program, words, server->address, ready[1]);
    if (server->pid < 0)
        fail(error, "cannot start %s: %s", words[0], strerror(errno));
    close(ready[1]);
    ssize_t length = read(ready[0], server->device, sizeof server->device - 1);
    close(ready[0]);
    server->device[strcspn(server->device, "\n")] = '\0';
    return length > 0;
}

static bool start(struct private_server *server, const char *const *words, struct error *error)
{
    *server = (struct private_server){0};
    *error = (struct error){0};
    char program[PATH_MAX];
    if (!path_beside_program(words[0], program, error) || !make_private_folder(server, error))
        return false;
    if (spawn(server, program, words, error))
        return true;
    private_server_stop(server);
    return false;
}

bool private_daemon_start(struct private_server *server, const char *backend, struct error *error)
{
    char program[PATH_MAX];
    *server = (struct private_server){0};
    if (!path_beside_program("vgpud", program, error))
        return fail(error,
                    "vgpud is not installed here. In a VM, add the device "
                    "that \"vgpu config\" prints on the host, or name the host in "
                    "/etc/vgpu/agent.conf, and start vgpu-agent.service. To use this machine "
                    "alone, install vgpu-host.");
    const char *words[] = {"vgpud", "--no-state", "--backend", backend, NULL};
    return start(server, words, error);
}

bool private_agent_start(struct private_server *server, const char *host, const char *key_file,
                         struct error *error)
{
    const char *words[] = {"vgpu",   "agent", "--server", host, key_file ? "--key" : NULL,
                           key_file, NULL};
    return start(server, words, error);
}

void private_server_stop(struct private_server *server)
{
    if (server->pid > 0) {
        kill(server->pid, SIGTERM);
        waitpid(server->pid, NULL, 0);
    }
    unlink(server->address + strlen("unix:"));
    rmdir(server->folder);
}
