#include "host/daemon/core/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/command_line.h"
#include "base/quantity.h"
#include "base/settings_file.h"
#include "host/sandbox/sandbox.h"
#include "host/tenants/state.h"

/* Above the ranges that useradd and systemd hand out, to people and to containers. */
#define DEFAULT_UIDS "1900000000-1900999999"

static const char usage[] =
    "Usage: vgpud [--state DIR] [--listen ADDR]... [--backend nvidia|software|null]\n"
    "             [--metrics HOST:PORT]\n"
    "\n"
    "Shares this host's GPU. Stays in the foreground.\n"
    "\n"
    "  --listen ADDR   where the tenant \"default\" connects (default " DEFAULT_SERVER "):\n"
    "                  unix:PATH, vsock:CID:PORT, tls://HOST:PORT or pci:FILE.\n"
    "                  \"vgpu tenant add\" makes other tenants, with addresses of their own\n"
    "  --backend NAME  nvidia (the default, and what auto means), or software, which is the\n"
    "                  CPU. Without a working GPU, nvidia stops and says why\n" STATE_OPTION_HELP
    "  --metrics HOST:PORT\n"
    "                  serve Prometheus metrics at /metrics, to whoever can reach it\n"
    "  --no-state      use no state folder, and so have no other tenants and no TLS\n"
    "  --ready-workers N\n"
    "                  keep a worker waiting for each of the N tenants that were last active\n"
    "                  (default 4; 0 starts every worker on demand)\n"
    "  --ready-seconds N\n"
    "                  end a waiting worker that has gone unused for this long (default 600)\n"
    "  --uids FIRST-LAST\n"
    "                  the ids that workers and relays run as, which nothing else may use\n"
    "                  (default " DEFAULT_UIDS ")\n"
    "  --sandbox-read DIR\n"
    "                  let workers read this folder too\n"
    "  --sandbox-without LAYER,...\n"
    "                  leave out layers of the sandbox, which start-up lists, or \"all\"\n"
    "  --settings FILE take variables from this file, if it exists, and options from its\n"
    "                  VGPUD_OPTIONS. The service gives /etc/vgpu/vgpud.conf\n"
    "  --ready-fd N    once listening, write the device's name to this descriptor and close it,\n"
    "                  in place of the start-up messages\n"
    "  --help, --version\n"
    "\n"
    "Example: vgpud --listen pci:/dev/shm/vgpu-vm1\n";

static struct uid_range parse_uids(const struct command_line *line, const char *text)
{
    char *end;
    unsigned long long first = strtoull(text, &end, 10);
    unsigned long long last = *end == '-' ? strtoull(end + 1, &end, 10) : 0;
    if (*end || first < 1000 || last <= first || last > INT32_MAX)
        command_line_refuse(line,
                            "--uids needs two or more unused ids, from 1000 up to %d, such as %s",
                            INT32_MAX, DEFAULT_UIDS);
    return (struct uid_range){first, last};
}

static unsigned parse_number(const struct command_line *line, const char *option, const char *text,
                             unsigned most)
{
    uint64_t number;
    struct error ignored;
    if (!count_parse(text, "", &number, &ignored) || number > most)
        command_line_refuse(line, "%s needs a number from 0 to %u", option, most);
    return number;
}

static unsigned parse_layers(const struct command_line *line, const char *text)
{
    unsigned layers;
    struct error error;
    if (!layers_parse(text, &layers, &error))
        command_line_refuse(line, "%s", error.text);
    return layers;
}

static void add_readable(const struct command_line *line, struct options *options, const char *path)
{
    if (options->readable_count == MOST_READABLE_FOLDERS)
        command_line_refuse(line, "--sandbox-read can be given %d times at most",
                            MOST_READABLE_FOLDERS);
    if (*path != '/' || access(path, F_OK) < 0)
        command_line_refuse(line, "--sandbox-read needs an absolute path that exists, not \"%s\"",
                            path);
    options->readable[options->readable_count++] = path;
}

void options_parse(struct options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"state", required_argument, NULL, 's'},
        {"no-state", no_argument, NULL, 'n'},
        {"listen", required_argument, NULL, 'l'},
        {"backend", required_argument, NULL, 'b'},
        {"ready-workers", required_argument, NULL, 'w'},
        {"ready-seconds", required_argument, NULL, 'i'},
        {"uids", required_argument, NULL, 'u'},
        {"sandbox-read", required_argument, NULL, 'R'},
        {"sandbox-without", required_argument, NULL, 'W'},
        {"metrics", required_argument, NULL, 'm'},
        {"ready-fd", required_argument, NULL, 'r'},
        {"settings", required_argument, NULL, 'S'},
        {0},
    };
    const struct command_line line = {"vgpud", usage, known};
    *options = (struct options){
        .backend = "nvidia", .ready_fd = -1, .ready_workers = 4, .ready_seconds = 600};
    options->uids = parse_uids(&line, DEFAULT_UIDS);
    for (int option; (option = command_line_next(&line, argc, argv));) {
        char *end;
        if (option == 's')
            options->state = optarg;
        else if (option == 'S')
            settings_file_apply(&line, "VGPUD_OPTIONS", NULL, argv);
        else if (option == 'n')
            options->stateless = true;
        else if (option == 'm')
            options->metrics = optarg;
        else if (option == 'b')
            options->backend = strcmp(optarg, "auto") != 0 ? optarg : "nvidia";
        else if (option == 'w')
            options->ready_workers =
                parse_number(&line, "--ready-workers", optarg, MOST_READY_WORKERS);
        else if (option == 'i')
            options->ready_seconds = parse_number(&line, "--ready-seconds", optarg, INT32_MAX);
        else if (option == 'u')
            options->uids = parse_uids(&line, optarg);
        else if (option == 'R')
            add_readable(&line, options, optarg);
        else if (option == 'W')
            options->dropped_layers |= parse_layers(&line, optarg);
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
