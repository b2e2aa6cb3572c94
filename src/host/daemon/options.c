#include "host/daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/command_line.h"
#include "host/tenants/state.h"

static const char usage[] =
    "Usage: vgpud [--state DIR] [--listen ADDR]... [--backend auto|nvidia|software|null]\n"
    "\n"
    "Shares this host's GPU. Stays in the foreground.\n"
    "\n"
    "  --listen ADDR   where the tenant \"default\" connects (default " DEFAULT_SERVER "):\n"
    "                  unix:PATH, vsock:CID:PORT, tls://HOST:PORT or pci:FILE.\n"
    "                  \"vgpu tenant add\" makes other tenants, with addresses of their own\n"
    "  --backend NAME  auto (the default) picks nvidia if it finds a device, else "
    "software\n" STATE_OPTION_HELP
    "  --no-state      use no state folder, and so have no other tenants and no TLS\n"
    "  --ready-fd N    once listening, write the device's name to this descriptor and close it,\n"
    "                  in place of the start-up messages\n"
    "  --help, --version\n"
    "\n"
    "Example: vgpud --backend nvidia --listen pci:/dev/shm/vgpu-vm1\n";

void options_parse(struct options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"state", required_argument, NULL, 's'},    {"no-state", no_argument, NULL, 'n'},
        {"listen", required_argument, NULL, 'l'},   {"backend", required_argument, NULL, 'b'},
        {"ready-fd", required_argument, NULL, 'r'}, {0},
    };
    const struct command_line line = {"vgpud", usage, known};
    *options = (struct options){.backend = "auto", .ready_fd = -1};
    for (int option; (option = command_line_next(&line, argc, argv));) {
        char *end;
        if (option == 's')
            options->state = optarg;
        else if (option == 'n')
            options->stateless = true;
        else if (option == 'b')
            options->backend = optarg;
        else if (option == 'l' && options->address_count == MOST_LISTENERS)
            command_line_refuse(&line, "--listen can be given %d times at most", MOST_LISTENERS);
        else if (option == 'l')
            options->addresses[options->address_count++] = optarg;
        else if ((options->ready_fd = (int)strtol(optarg, &end, 10)) < 0 || *end)
            command_line_refuse(&line, "--ready-fd needs a descriptor's number");
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    if (options->state && options->stateless)
        command_line_refuse(&line, "--no-state excludes --state");
    if (!options->address_count)
        options->addresses[options->address_count++] = DEFAULT_SERVER;
}
