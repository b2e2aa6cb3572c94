/* vgpu run: starts a program with the guest libraries, and a server for it if there is none. */
#include <stdlib.h>
#include <unistd.h>

#include "base/address.h"
#include "base/command_line.h"
#include "base/switches.h"
#include "channel/grant.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/key_option.h"
#include "cli/pci_identity.h"
#include "cli/private_server.h"
#include "link/pci/bus.h"

/* As env and timeout do, so that it is not taken for the command's own status. */
enum {
    OWN_FAILURE = 125
};

static const char usage[] =
    "Usage: vgpu run [--server ADDR] [--key FILE] [--backend NAME] [--trace FILE] "
    "[--pci-identity]\n"
    "                -- COMMAND...\n"
    "\n"
    "Runs a command, and its children, on a shared GPU.\n"
    "\n"
    "  --server ADDR   unix:PATH, tls://HOST:PORT, vsock:CID:PORT or pci:auto\n"
    "                  (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --key FILE      for TLS: the output of \"vgpu tenant key NAME\" on the host\n"
    "  --backend NAME  start a private server for this command: auto, nvidia, software or null\n"
    "  --trace FILE    log every CUDA, cuBLAS and NVML call\n"
    "  --pci-identity  in a VM: show the GPU's own vendor, device and class in sysfs\n"
    "\n"
    "With no server named and none at the default address, it starts a private one,\n"
    "except in a VM that has the PCI device.\n"
    "\n"
    "Example: vgpu run -- ollama serve\n";

struct run_options {
    const char *server, *key_file, *backend, *trace;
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
        {"server", required_argument, NULL, 's'},  {"key", required_argument, NULL, 'k'},
        {"backend", required_argument, NULL, 'b'}, {"trace", required_argument, NULL, 't'},
        {"pci-identity", no_argument, NULL, 'p'},  {0},
    };
    const struct command_line line = {"vgpu run", usage, known};
    struct run_options options = {0};
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 'p')
            options.pci_identity = true;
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

    if (!options.server && !options.backend)
        options.server = server_from_environment();
    if (!options.server && !options.backend && access(DEFAULT_SOCKET, F_OK) == 0)
        options.server = DEFAULT_SERVER;

    struct address address = {.kind = ADDRESS_UNIX};
    struct error error;
    if (options.server && !address_parse(options.server, &address, &error))
        exit(report(&error));
    check_key_option(&line, address.kind, options.key_file);
    options.needs_agent = address.kind != ADDRESS_UNIX;
    return options;
}

/* Programs fall back to the CPU without a word, so a dead server stops them from starting. */
static bool server_answers(const char *server, struct error *error)
{
    struct channel channel;
    struct bus_address bus;
    if (!grant_request(server, &channel, &bus, error))
        return false;
    channel_close(&channel);
    return true;
}

/* The private socket means nothing to the user, so it is left out of the message. */
static bool agent_answers(const struct private_server *agent, struct error *error)
{
    struct error cause;
    if (server_answers(agent->address, &cause))
        return true;
    const char *socket = strstr(cause.text, agent->address);
    return fail(error, "%s", socket ? socket + strlen(agent->address) + strlen(": ") : cause.text);
}

static bool prepare(const char *server, const struct run_options *options, struct error *error)
{
    return environment_prepare(server, options->trace, error) &&
           (!options->pci_identity || pci_identity_show(error));
}

/* Such a VM is meant to have its host's GPU, and a private server would hide that it has not. */
static bool may_fall_back(struct error *error)
{
    struct bus_device device;
    return !bus_list_ivshmem(PCI_BUS_FOLDER, &device, 1) ||
           fail(error,
                "this VM has an ivshmem device at %s, but no agent listens on " DEFAULT_SERVER
                ". Start \"vgpu agent --server pci:auto\" as root, or ask for a private server "
                "with --backend.",
                device.name);
}

static int run_with_private_server(const struct run_options *options)
{
    struct error error;
    struct private_server server;
    if (options->needs_agent
            ? !private_agent_start(&server, options->server, options->key_file, &error)
            : !private_daemon_start(&server, options->backend ? options->backend : "auto", &error))
        return report(&error);
    if ((options->needs_agent && !agent_answers(&server, &error)) ||
        !prepare(server.address, options, &error)) {
        private_server_stop(&server);
        return report(&error);
    }
    if (!options->needs_agent)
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
    if (!options.server && !options.backend && !may_fall_back(&error))
        return report(&error);
    if (!options.server || options.needs_agent)
        return run_with_private_server(&options);
    if (!server_answers(options.server, &error) || !prepare(options.server, &options, &error))
        return report(&error);
    child_exec(options.command);
}
