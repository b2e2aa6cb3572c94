/* vgpu run: starts a program with the guest libraries, and a server for it if there is none. */
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/command_line.h"
#include "base/switches.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/key_option.h"
#include "cli/machine.h"
#include "cli/pci_identity.h"
#include "cli/private_server.h"
#include "cli/server.h"

/* As env and timeout do, so that it is not taken for the command's own status. */
enum {
    OWN_FAILURE = 125
};

static const char usage[] =
    "Usage: vgpu run [--server ADDR] [--key FILE] [--backend NAME] [--trace FILE] "
    "[--pci-identity]\n"
    "                [--timeout SECONDS] -- COMMAND...\n"
    "\n"
    "Runs a command, and its children, on a shared GPU.\n"
    "\n"
    "  --server ADDR   unix:PATH, tls://HOST:PORT, vsock:CID:PORT or pci:auto\n"
    "                  (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --key FILE      for TLS: the output of \"vgpu tenant key NAME\" on the host\n"
    "  --backend NAME  start a private server for this command: nvidia, software or null.\n"
    "                  auto is nvidia on a host with a GPU, and otherwise has no effect\n"
    "  --timeout SECONDS\n"
    "                  how long to wait for a host that is not there (default 30)\n"
    "  --trace FILE    log every call of CUDA and its libraries\n"
    "  --pci-identity  in a VM: show the GPU's own vendor, device and class in sysfs\n"
    "\n"
    "With no server named and none at the default address, it starts a private one,\n"
    "unless this machine is set up as a guest. That is the CPU only if there is no NVIDIA GPU.\n"
    "\n"
    "Example: vgpu run -- ollama serve\n";

struct run_options {
    const char *server, *key_file, *backend, *trace;
    unsigned timeout;
    bool needs_agent, pci_identity;
    char **command;
};

static int report(const struct error *error)
{
    if (*error->text)
        log_line("vgpu", "%s", error->text);
    return OWN_FAILURE;
}

static struct run_options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"server", required_argument, NULL, 's'},
        {"key", required_argument, NULL, 'k'},
        {"backend", required_argument, NULL, 'b'},
        {"trace", required_argument, NULL, 't'},
        {"pci-identity", no_argument, NULL, 'p'},
        {"timeout", required_argument, NULL, 'w'},
        {0},
    };
    const struct command_line line = {"vgpu run", usage, known};
    struct run_options options = {.timeout = USUAL_WAIT_SECONDS};
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 'p')
            options.pci_identity = true;
        else if (option == 'w')
            options.timeout = command_line_seconds(&line, "--timeout", optarg);
        else
            *(option == 's'   ? &options.server
              : option == 'k' ? &options.key_file
              : option == 'b' ? &options.backend
                              : &options.trace) = optarg;
    }
    options.command = argv + optind;
    if (!*options.command)
        command_line_refuse(&line, "name a command to run");
    if (options.server && options.backend)
        command_line_refuse(&line, "--backend starts a private server, so it excludes --server");

    struct error error;
    bool is_auto = options.backend && !strcmp(options.backend, "auto");
    if (is_auto)
        options.backend = NULL;
    bool has_own_gpu = is_auto && machine_has_nvidia() && !machine_is_guest(&error);
    if (!options.server && !options.backend && !has_own_gpu)
        options.server = server_default();

    struct address address = {.kind = ADDRESS_UNIX};
    if (options.server && !address_parse(options.server, &address, &error))
        exit(report(&error));
    check_key_option(&line, address.kind, options.key_file);
    options.needs_agent = address.kind != ADDRESS_UNIX;
    return options;
}

static bool prepare(const char *server, const struct run_options *options, struct error *error)
{
    return environment_prepare(server, options->trace, error) &&
           (!options->pci_identity || pci_identity_show(error));
}

static int run_with_private_server(const struct run_options *options)
{
    struct error error;
    struct private_server server;
    const char *backend = options->server ? NULL : options->backend;
    if (!options->server && !backend)
        backend = machine_backend();
    if (backend ? !private_daemon_start(&server, backend, &error)
                : !private_agent_start(&server, options->server, options->key_file, &error))
        return report(&error);
    if ((!backend && !server_await(server.address, true, options->timeout, &error)) ||
        !prepare(server.address, options, &error)) {
        private_server_stop(&server);
        return report(&error);
    }
    if (backend && !options->backend && !strcmp(backend, "software"))
        log_line("vgpu",
                 "using %s, which is the CPU, since this machine has no NVIDIA GPU and no host",
                 server.device);
    else if (backend)
        log_line("vgpu", "using %s", server.device);
    int status = child_supervise(options->command);
    private_server_stop(&server);
    exit_like(status);
}

int command_run(int argc, char **argv)
{
    struct run_options options = parse(argc, argv);
    struct error error;
    unsigned disabled;
    if (!shortcuts_parse(getenv("VGPU_DISABLE"), &disabled, &error))
        return report(&error);
    if (!options.server || options.needs_agent)
        return run_with_private_server(&options);
    /* Programs fall back to the CPU without a word, so they do not start without the server. */
    if (!server_await(options.server, false, options.timeout, &error) ||
        !prepare(options.server, &options, &error))
        return report(&error);
    child_exec(options.command);
}
