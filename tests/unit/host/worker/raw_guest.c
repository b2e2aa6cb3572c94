#include "raw_guest.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/launch.h"
#include "testing.h"

void raw_guest_start(struct raw_guest *guest)
{
    *guest = (struct raw_guest){0};
    struct region region;
    struct error error;
    int sockets[2];
    assert_true(region_create(&region, 8 * MIB, &error));
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    guest->worker = fork();
    if (guest->worker == 0) {
        int socket = fcntl(sockets[1], F_DUPFD_CLOEXEC, 20);
        dup2(fcntl(region.fd, F_DUPFD_CLOEXEC, 20), WORKER_REGION_FD);
        dup2(socket, WORKER_SOCKET_FD);
        execl(WORKER_PROGRAM, "vgpu-worker", "serve", "software", "0", "0", "8388608", NULL);
        _exit(127);
    }
    close(sockets[1]);
    assert_true(channel_open(&guest->channel, sockets[0], region, 0, &error));
}

int raw_guest_stop(struct raw_guest *guest)
{
    channel_close(&guest->channel);
    buffer_free(&guest->inbox.bytes);
    int status = -1;
    waitpid(guest->worker, &status, 0);
    return status;
}

static bool send_message(struct channel *channel, const struct writer *message)
{
    return frame_send(channel, &channel->commands, message->head, message->size, message->tail.data,
                      message->tail.size);
}

static CUresult receive(struct raw_guest *guest, uint16_t *number)
{
    struct channel *channel = &guest->channel;
    struct reader *reply = &guest->reply;
    *reply = (struct reader){0};
    while (inbox_next(&guest->inbox, &channel->replies, &reply->next, &reply->left) == INBOX_EMPTY)
        if (!channel_sleep(channel, &channel->replies, &(struct backoff){0}, -1))
            return STATUS_DISCONNECTED;
    uint32_t tag;
    int32_t status;
    read_header(reply, number, &tag);
    read_fixed(reply, &status, sizeof status);
    return status;
}

CUresult raw_guest_exchange(struct raw_guest *guest, bool blocking)
{
    struct writer ping;
    write_header(&ping, MESSAGE_PING, 2);
    if (!send_message(&guest->channel, &guest->message) ||
        (!blocking && !send_message(&guest->channel, &ping)))
        return STATUS_DISCONNECTED;
    uint16_t number = WIRE_REPLY;
    CUresult status = receive(guest, &number);
    if (number == MESSAGE_FAILURE)
        receive(guest, &number);
    return status;
}
