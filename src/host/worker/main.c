/* The worker: runs one guest process's calls, and ends with it. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "host/launch.h"
#include "host/worker/backend.h"
#include "host/worker/books.h"
#include "host/worker/console.h"
#include "host/worker/job.h"
#include "host/worker/session.h"

static int probe(const char *name)
{
    struct error error;
    if (!backend_load(name, &error)) {
        printf("%s", error.text);
        return EXIT_FAILURE;
    }
    CUdevice device;
    char device_name[256];
    CUresult status = backend.cuDeviceGet(&device, 0);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetName(device_name, sizeof device_name, device);
    if (status != CUDA_SUCCESS) {
        printf("the driver shows no device (%s). Check nvidia-smi.", backend_error_name(status));
        return EXIT_FAILURE;
    }
    printf("%s", device_name);
    return EXIT_SUCCESS;
}

/* The dispatcher may be stuck in the driver when the guest dies. */
static void *end_with_guest(void *unused)
{
    (void)unused;
    struct pollfd socket = {WORKER_SOCKET_FD, POLLRDHUP, 0};
    while (poll(&socket, 1, -1) <= 0)
        continue;
    session_end(NULL);
}

static _Noreturn void serve(char **arguments)
{
    session.backend_name = arguments[0];
    unsigned flags = strtoul(arguments[2], NULL, 10);
    struct region region = {WORKER_REGION_FD, strtoull(arguments[3], NULL, 10),
                            strtoull(arguments[4], NULL, 10)};
    struct error error;
    if (!books_open(strtoul(arguments[1], NULL, 10), &error) ||
        !channel_open(&session.channel, WORKER_SOCKET_FD, region, flags, &error) ||
        !jobs_init(&error) || !console_capture(&error))
        session_end(error.text);
    if (!thread_start("vgpu-watch", end_with_guest, NULL))
        session_end("cannot start a thread. Raise the limit on processes.");
    dispatch_forever();
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "probe"))
        return probe(argv[2]);
    if (argc == 7 && !strcmp(argv[1], "serve"))
        serve(argv + 2);
    log_line("vgpu-worker", "this program is started by vgpud. Run that instead.");
    return 2;
}
