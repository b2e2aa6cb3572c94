/* vgpu smi: shows the GPU as programs here see it. */
#include <stdlib.h>

#include "base/address.h"
#include "base/command_line.h"
#include "cli/commands.h"
#include "cli/key_option.h"
#include "cli/private_server.h"
#include "cli/smi/nvml.h"
#include "cli/smi/summary.h"

static const char usage[] =
    "Usage: vgpu smi [--server ADDR] [--key FILE] [--json]\n"
    "\n"
    "Shows the GPU's memory, load and processes, as programs on this machine see them.\n"
    "\n"
    "  --server ADDR  as for \"vgpu run\" (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --key FILE     for TLS: the output of \"vgpu tenant key NAME\" on the host\n"
    "  --json         print every field, under nvidia-smi's names and in its units\n"
    "\n"
    "Example: vgpu smi --json\n";

struct smi_options {
    struct address server;
    const char *key_file;
    bool json;
};

static bool parse(int argc, char **argv, struct smi_options *options, struct error *error)
{
    static const struct option known[] = {
        {"server", required_argument, NULL, 's'},
        {"key", required_argument, NULL, 'k'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    const struct command_line line = {"vgpu smi", usage, known};
    const char *server = server_from_environment();
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 'j')
            options->json = true;
        else
            *(option == 's' ? &server : &options->key_file) = optarg;
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    if (!address_parse(server ? server : DEFAULT_SERVER, &options->server, error))
        return false;
    check_key_option(&line, options->server.kind, options->key_file);
    return true;
}

static json_t *report_from(const char *socket, struct error *error)
{
    setenv("VGPU_SERVER", socket, 1);
    return nvml_report(error);
}

static json_t *fetch_report(const struct smi_options *options, struct error *error)
{
    if (options->server.kind == ADDRESS_UNIX)
        return report_from(options->server.text, error);
    struct private_server agent;
    if (!private_agent_start(&agent, options->server.text, options->key_file, error))
        return NULL;
    json_t *report = report_from(agent.address, error);
    private_server_stop(&agent);
    return report;
}

int command_smi(int argc, char **argv)
{
    struct smi_options options = {0};
    struct error error;
    json_t *report = parse(argc, argv, &options, &error) ? fetch_report(&options, &error) : NULL;
    if (!report) {
        if (*error.text)
            log_line("vgpu", "%s", error.text);
        return EXIT_FAILURE;
    }
    if (options.json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
        putchar('\n');
    } else {
        summary_print(report);
    }
    json_decref(report);
    return EXIT_SUCCESS;
}
