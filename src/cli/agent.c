/* vgpu agent: answers a guest's unix socket, and carries each program's channel to the host. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/command_line.h"
#include "base/descriptors.h"
#include "base/settings_file.h"
#include "base/signals.h"
#include "base/unix_socket.h"
#include "cli/commands.h"
#include "cli/key_option.h"
#include "cli/machine.h"
#include "link/pci/agent.h"
#include "link/stream/agent.h"

static const char usage[] =
    "Usage: vgpu agent --server ADDR [--key FILE] [--listen unix:PATH] [--direct-user USER]\n"
    "\n"
    "Gives every program on this machine the GPU of a vgpud elsewhere. Stays in the foreground.\n"
    "\n"
    "  --server ADDR   pci:auto, pci:0000:00:05.0, vsock:CID:PORT (the host's CID is 2),\n"
    "                  tls://HOST:PORT, or unix:PATH for a socket that is forwarded to vgpud's\n"
    "  --key FILE      for TLS: the output of \"vgpu tenant key NAME\" on the host\n"
    "  --listen ADDR   where programs connect (default " DEFAULT_SERVER "). It is open to\n"
    "                  every user who can enter its folder\n"
    "  --direct-user USER\n"
    "                  for PCI without the vgpu_guest module: this user's programs map the "
    "device,\n"
    "                  as root's do. That is faster, but lets them reach all other programs' data\n"
    "  --settings FILE take variables from this file, if it exists, and options from its\n"
    "                  VGPU_AGENT_OPTIONS. The service gives /etc/vgpu/agent.conf\n"
    "  --ready-fd N    once listening, write a line to this descriptor and close it, in place of\n"
    "                  the start-up message\n"
    "\n"
    "Example: vgpu agent --server tls://gpu-host:7443 --key /etc/vgpu/key\n";

#define OWN_SOCKET "--server is the agent's own socket, but must be the host's"

struct agent_options {
    struct address server;
    struct sockaddr_un listen;
    const char *key_file, *direct_user;
    int ready_fd;
};

static struct agent_options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"server", required_argument, NULL, 's'},
        {"key", required_argument, NULL, 'k'},
        {"listen", required_argument, NULL, 'l'},
        {"ready-fd", required_argument, NULL, 'r'},
        {"settings", required_argument, NULL, 'S'},
        {"direct-user", required_argument, NULL, 'd'},
        {0},
    };
    const struct command_line line = {"vgpu agent", usage, known};
    struct agent_options options = {.ready_fd = -1};
    const char *server = NULL, *listen = DEFAULT_SERVER;
    for (int option; (option = command_line_next(&line, argc, argv));) {
        char *end;
        if (option == 'S')
            settings_file_apply(&line, "VGPU_AGENT_OPTIONS", "agent", argv);
        if (option == 'd')
            options.direct_user = optarg;
        else if (option != 'r')
            *(option == 's' ? &server : option == 'k' ? &options.key_file : &listen) = optarg;
        else if ((options.ready_fd = (int)strtol(optarg, &end, 10)) < 0 || *end)
            command_line_refuse(&line, "--ready-fd needs a descriptor's number");
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    if (!server)
        command_line_refuse(&line, "name the host with --server, such as pci:auto");
    struct error error;
    if (!address_parse(server, &options.server, &error) ||
        !unix_address_parse(listen, &options.listen, &error)) {
        log_line(line.name, "%s", error.text);
        exit(2);
    }
    if (!strcmp(server, listen))
        command_line_refuse(&line, OWN_SOCKET);
    check_key_option(&line, options.server.kind, options.key_file);
    return options;
}

static int listen_for_everyone(const struct sockaddr_un *address, struct error *error)
{
    mode_t previous = umask(0);
    int fd = unix_listen(address, error);
    umask(previous);
    return fd;
}

static void announce(const struct agent_options *options)
{
    if (options->ready_fd < 0) {
        log_line("vgpu agent", "listening on unix:%s, for %s", options->listen.sun_path,
                 options->server.text);
        return;
    }
    dprintf(options->ready_fd, "%s\n", options->server.text);
    close(options->ready_fd);
}

static bool serve(const struct agent_options *options, const struct key *key, int listener,
                  int stop, struct error *error)
{
    struct reception reception;
    if (!reception_open(&reception, listener, error))
        return false;
    descriptors_prepare();
    announce(options);
    bool quiet = options->ready_fd >= 0, served;
    struct stream_agent streams = {&options->server, &reception, options->key_file, *key, quiet};
    if (options->server.kind == ADDRESS_PCI)
        served = pci_agent_run(address_path(&options->server), options->direct_user, &reception,
                               stop, quiet, error);
    else
        served = stream_agent_run(&streams, stop, error);
    reception_close(&reception);
    return served;
}

static bool run(const struct agent_options *options, struct error *error)
{
    struct key key = {0};
    if (options->key_file && !key_read(options->key_file, &key, error))
        return false;
    int stop = signals_watch(0, error);
    int listener = stop < 0 ? -1 : listen_for_everyone(&options->listen, error);
    if (listener < 0)
        return false;
    struct file_id own = file_id_at(options->listen.sun_path);
    if (file_is_at(own, DEFAULT_SOCKET))
        machine_mark_as_guest();
    bool loops =
        options->server.kind == ADDRESS_UNIX && file_is_at(own, address_path(&options->server));
    bool served = loops ? fail(error, OWN_SOCKET ".") : serve(options, &key, listener, stop, error);
    if (file_is_at(own, options->listen.sun_path))
        unlink(options->listen.sun_path);
    return served;
}

int command_agent(int argc, char **argv)
{
    struct agent_options options = parse(argc, argv);
    struct error error;
    if (run(&options, &error))
        return EXIT_SUCCESS;
    log_line("vgpu agent", "%s", error.text);
    return EXIT_FAILURE;
}
