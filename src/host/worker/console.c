#include "host/worker/console.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "generated/messages.h"
#include "host/worker/outbox.h"

/* What kernels print beyond this between two syncs is dropped, as it is from CUDA's own buffer. */
#define CAPACITY MIB

static int printed = -1;

bool console_capture(struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0 || dup2(ends[1], STDOUT_FILENO) < 0)
        return fail(error, "cannot create a pipe: %s", strerror(errno));
    close(ends[1]);
    printed = ends[0];
    fcntl(printed, F_SETPIPE_SZ, (int)CAPACITY);
    return true;
}

static void forward(void)
{
    static char text[CAPACITY];
    fflush(stdout);
    ssize_t size = read(printed, text, sizeof text);
    if (size <= 0)
        return;
    struct writer notice;
    write_header(&notice, MESSAGE_OUTPUT, 0);
    encode_output_request(&notice, &(struct output_request){{text, size}});
    outbox_send(&notice);
}

void console_forward(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    forward();
    pthread_mutex_unlock(&lock);
}
