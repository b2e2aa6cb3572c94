/* vgpu wait: holds up whatever must not start before the GPU can be reached. */
#include <stdlib.h>
#include <unistd.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/command_line.h"
#include "channel/grant.h"
#include "cli/commands.h"

#define RETRY_INTERVAL (250 * MILLISECOND)

static const char usage[] =
    "Usage: vgpu wait [--server unix:PATH] [--timeout SECONDS]\n"
    "\n"
    "Waits until programs can get the GPU. If they still cannot, says why and exits with 1.\n"
    "\n"
    "  --server ADDR      the socket (default VGPU_SERVER, then " DEFAULT_SERVER ")\n"
    "  --timeout SECONDS  how long to keep trying (default 30)\n"
    "\n"
    "Example: vgpu wait --timeout 120 && systemctl restart ollama\n";

static bool await_server(const char *server, unsigned seconds, struct error *error)
{
    struct sockaddr_un address;
    if (!unix_address_parse(server, &address, error))
        return false;
    uint64_t deadline = clock_now() + seconds * SECOND;
    struct channel channel;
    struct bus_address bus;
    while (!grant_request(server, &channel, &bus, error)) {
        if (clock_now() >= deadline)
            return fail_context(error, "gave up after %u s", seconds);
        usleep(RETRY_INTERVAL / MICROSECOND);
    }
    channel_close(&channel);
    return true;
}

int command_wait(int argc, char **argv)
{
    static const struct option known[] = {
        {"server", required_argument, NULL, 's'}, {"timeout", required_argument, NULL, 't'}, {0}};
    const struct command_line line = {"vgpu wait", usage, known};
    const char *server = server_from_environment();
    unsigned seconds = 30;
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 's')
            server = optarg;
        else
            seconds = command_line_seconds(&line, "--timeout", optarg);
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
    struct error error;
    if (await_server(server ? server : DEFAULT_SERVER, seconds, &error))
        return EXIT_SUCCESS;
    log_line("vgpu", "%s", error.text);
    return EXIT_FAILURE;
}
