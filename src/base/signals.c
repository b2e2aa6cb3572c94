#include "base/signals.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

int signals_watch(int other, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    static const int stops[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        /* A blocked signal is queued even if it is ignored, which would defeat nohup. */
        struct sigaction inherited;
        if (sigaction(stops[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&signals, stops[i]);
    }
    if (other) {
        signal(other, SIG_DFL);
        sigaddset(&signals, other);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (fd < 0)
        fail(error, "cannot watch for signals: %s", strerror(errno));
    return fd;
}
