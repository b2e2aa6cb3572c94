/* The relay: the host's end of one stream. To vgpud and the worker it is a local program. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/grant.h"
#include "host/relay/launch.h"
#include "host/sandbox/sandbox.h"
#include "link/stream/greeting.h"
#include "link/stream/pump.h"
#include "link/stream/tls.h"

static bool ask_for_key(const struct key_proof *proof, struct key *key)
{
    return send(RELAY_DAEMON_FD, proof, sizeof *proof, 0) == sizeof *proof &&
           recv(RELAY_DAEMON_FD, key, sizeof *key, MSG_WAITALL) == sizeof *key;
}

static bool pass_on_announcement(void)
{
    char byte = 0;
    return send(RELAY_DAEMON_FD, &byte, 1, 0) == 1 && recv(RELAY_DAEMON_FD, &byte, 1, 0) <= 0;
}

static bool is_for_program(const struct relay_status *status)
{
    return status->introduction.purpose == STREAM_FOR_PROGRAM;
}

static bool ask_vgpud(const struct relay_status *status, struct channel *channel,
                      struct error *error)
{
    struct bus_address bus;
    /* vgpud either answers in time or ends this process. */
    if (is_for_program(status))
        return grant_ask(RELAY_DAEMON_FD, clock_now() + 3600 * SECOND, channel, &bus, error);
    return pass_on_announcement() || fail(error, "vgpud did not take its announcement");
}

static bool admit(struct connection *connection, bool tls, struct relay_status *status,
                  struct channel *channel, struct error *error)
{
    struct patience patience = {.length = ADMISSION_TIME};
    if (tls && !tls_accept(connection, ask_for_key, &patience, error))
        return false;
    if (!greeting_hear(connection, &status->introduction, &patience, error) ||
        !ask_vgpud(status, channel, error)) {
        greeting_answer(connection, error->text, &patience);
        return false;
    }
    return greeting_answer(connection, NULL, &patience) || fail(error, "it stopped waiting");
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
    struct relay_status *status =
        mmap(NULL, sizeof *status, PROT_READ | PROT_WRITE, MAP_SHARED, RELAY_STATUS_FD, 0);
    close(RELAY_STATUS_FD);
    if (status == MAP_FAILED || argc != 3 ||
        (strcmp(argv[1], "tls") != 0 && strcmp(argv[1], "bare") != 0)) {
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
    bool admitted = sandbox_enter(SANDBOX_RELAY, NULL, &error) &&
                    admit(&connection, tls, status, &channel, &error);
    bool ended_well =
        admitted && (!is_for_program(status) ||
                     pump_run(&channel, &connection, PUMP_ON_HOST, &status->silence, &error));
    if (!admitted)
        report_refusal(argv[2], &error);
    else if (!ended_well)
        log_line("vgpud", "tenant %s: dropped %s: %s", status->tenant, argv[2], error.text);
    connection_close(&connection);
    _exit(ended_well ? EXIT_SUCCESS : EXIT_FAILURE);
}
