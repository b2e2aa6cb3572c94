/* The relay: the host's end of one stream. To vgpud and the worker it is a local program. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/grant.h"
#include "host/relay/launch.h"
#include "host/sandbox/sandbox.h"
#include "link/stream/greeting.h"
#include "link/stream/pump.h"
#include "link/stream/tls.h"

static bool ask_for_key(struct key *key)
{
    return send(RELAY_DAEMON_FD, key, sizeof *key, 0) == sizeof *key &&
           recv(RELAY_DAEMON_FD, key, sizeof *key, MSG_WAITALL) == sizeof *key;
}

static bool admit(struct connection *connection, bool tls, struct channel *channel,
                  struct error *error)
{
    uint64_t deadline = clock_now() + ADMISSION_TIME;
    if (tls && !tls_accept(connection, ask_for_key, deadline, error))
        return false;
    struct bus_address bus;
    if (!greeting_hear(connection, deadline, error) ||
        !grant_ask(RELAY_DAEMON_FD, deadline, channel, &bus, error)) {
        greeting_answer(connection, error->text, deadline);
        return false;
    }
    return greeting_answer(connection, NULL, deadline) || fail(error, "it stopped waiting");
}

/* A full pipe means a flood, in which the line would be left out anyway. */
static void report_refusal(const char *caller, const struct error *error)
{
    struct relay_refusal refusal = {""};
    snprintf(refusal.text, sizeof refusal.text, "%.500s: %s", caller, error->text);
    (void)!write(RELAY_REFUSALS_FD, &refusal, sizeof refusal);
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "tls") != 0 && strcmp(argv[1], "bare") != 0)) {
        log_line("vgpu-relay", "this program is started by vgpud. Run that instead.");
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct connection connection = {.fd = RELAY_STREAM_FD};
    struct channel channel;
    struct error error;
    bool tls = !strcmp(argv[1], "tls");
    /* OpenSSL reads its settings and providers from files. */
    if (tls)
        tls_preload();
    bool admitted =
        sandbox_enter(SANDBOX_RELAY, NULL, &error) && admit(&connection, tls, &channel, &error);
    bool ended_well = admitted && pump_run(&channel, &connection, PUMP_ON_HOST, &error);
    if (!admitted)
        report_refusal(argv[2], &error);
    else if (!ended_well)
        log_line("vgpud", "dropped %s: %s", argv[2], error.text);
    connection_close(&connection);
    _exit(ended_well ? EXIT_SUCCESS : EXIT_FAILURE);
}
