/* vgpu wait: holds up whatever must not start before the GPU can be reached. */
#include <stdlib.h>
#include <sysexits.h>

#include "base/address.h"
#include "base/command_line.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/server.h"

static const char usage[] =
    "Usage: vgpu wait [--server unix:PATH] [--timeout SECONDS] [--preloaded]\n"
    "\n"
    "Waits until programs can get the GPU. If they still cannot, says why and exits with 1.\n"
    "\n"
    "  --server ADDR      the socket (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --timeout SECONDS  how long to keep trying (default 30)\n"
    "  --preloaded        first exit with 78 unless LD_PRELOAD has vgpu's libraries, as a service\n"
    "                     needs\n"
    "\n"
    "Example: vgpu wait --timeout 120 && systemctl restart ollama\n";

/* A program that brings its own CUDA runtime would otherwise run on the CPU. */
static bool check_preloaded(struct error *error)
{
    const char *preload = getenv("LD_PRELOAD");
    for (struct entry entry = {0}; entry_next(preload, PRELOAD_SEPARATORS, &entry);)
        if (is_guest_library(entry))
            return true;
    return fail(
        error,
        "this service's own LD_PRELOAD, \"%.200s\", has replaced vgpu's, so it would have no "
        "GPU. Set it with Environment= and not in an EnvironmentFile, and run \"vgpu "
        "install\" again, which joins the two.",
        preload ? preload : "");
}

int command_wait(int argc, char **argv)
{
    static const struct option known[] = {{"server", required_argument, NULL, 's'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"preloaded", no_argument, NULL, 'p'},
                                          {0}};
    const struct command_line line = {"vgpu wait", usage, known};
    const char *server = server_from_environment();
    unsigned seconds = USUAL_WAIT_SECONDS;
    bool preloaded = false;
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 's')
            server = optarg;
        else if (option == 'p')
            preloaded = true;
        else
            seconds = command_line_seconds(&line, "--timeout", optarg);
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    struct error error;
    if (preloaded && !check_preloaded(&error)) {
        log_line("vgpu", "%s", error.text);
        return EX_CONFIG;
    }
    struct sockaddr_un address;
    server = server ? server : DEFAULT_SERVER;
    if (unix_address_parse(server, &address, &error) && server_outwait(server, seconds, &error))
        return EXIT_SUCCESS;
    log_line("vgpu", "%s", error.text);
    return EXIT_FAILURE;
}
