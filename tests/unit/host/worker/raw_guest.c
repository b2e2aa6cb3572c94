#include "raw_guest.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/launch.h"
#include "testing.h"

static int zeroed_file(off_t size)
{
    int fd = memfd_create("ledger", MFD_CLOEXEC);
    return ftruncate(fd, size) == 0 ? fd : -1;
}

void raw_guest_start(struct raw_guest *guest)
{
    raw_guest_start_with_flags(guest, 0);
}

void raw_guest_start_with_flags(struct raw_guest *guest, unsigned channel_flags)
{
    struct region region;
    struct error error;
    assert_true(region_create(&region, 8 * MIB, &error));
    raw_guest_start_in(guest, region, channel_flags);
}

void raw_guest_start_in(struct raw_guest *guest, struct region region, unsigned channel_flags)
{
    int rules = zeroed_file(sizeof *guest->rules), ledger = zeroed_file(sizeof *guest->ledger);
    *guest = (struct raw_guest){
        .rules = mmap(NULL, sizeof *guest->rules, PROT_READ | PROT_WRITE, MAP_SHARED, rules, 0),
        .ledger = mmap(NULL, sizeof *guest->ledger, PROT_READ, MAP_SHARED, ledger, 0)};
    assert_ptr_not_equal(guest->ledger, MAP_FAILED);
    assert_ptr_not_equal(guest->rules, MAP_FAILED);
    guest->rules->entries = 1;
    guest->rules->gates[0] = GATE_FREE;
    char flags[16], offset[24], size[24];
    snprintf(flags, sizeof flags, "%u", channel_flags);
    snprintf(offset, sizeof offset, "%lu", region.offset);
    snprintf(size, sizeof size, "%lu", region.size);
    struct error error;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
    guest->worker = fork();
    if (guest->worker == 0) {
        int given[] = {
            [WORKER_SOCKET_FD] = sockets[1],
            [WORKER_REGION_FD] = region.fd,
            [WORKER_LEDGER_FD] = ledger,
            [WORKER_RULES_FD] = rules,
        };
        for (int fd = WORKER_SOCKET_FD; fd <= WORKER_RULES_FD; fd++)
            given[fd] = fcntl(given[fd], F_DUPFD_CLOEXEC, 20);
        for (int fd = WORKER_SOCKET_FD; fd <= WORKER_RULES_FD; fd++)
            dup2(given[fd], fd);
        /* It keeps vgpud's end too, so that the bell is never hung up. */
        socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
        fcntl(sockets[1], F_DUPFD, 40);
        dup2(sockets[0], WORKER_BELL_FD);
        fcntl(WORKER_BELL_FD, F_SETFD, 0);
        execl(WORKER_PROGRAM, "vgpu-worker", "serve", "software", "0", flags, offset, size, NULL);
        _exit(127);
    }
    close(sockets[1]);
    close(rules);
    close(ledger);
    assert_true(channel_open(&guest->channel, sockets[0], region, 0, &error));
}

void raw_guest_open_session(struct raw_guest *guest)
{
    assert_int_equal(CALL(guest, HELLO, hello, {PROTOCOL_VERSION, PROTOCOL_VERSION}, 0, 0),
                     CUDA_SUCCESS);
    assert_int_equal(CALL(guest, CLAIM_ADDRESSES, claim_addresses, ARENA, WINDOW, GIB), 0);
    assert_int_equal(CALL(guest, CONTEXT_OPEN, context_open, CONTEXT, STREAM, 0), CUDA_SUCCESS);
}

int raw_guest_stop(struct raw_guest *guest)
{
    channel_close(&guest->channel);
    buffer_free(&guest->inbox.bytes);
    munmap(guest->rules, sizeof *guest->rules);
    munmap((void *)guest->ledger, sizeof *guest->ledger);
    int status = -1;
    waitpid(guest->worker, &status, 0);
    return status;
}

static bool send_message(struct channel *channel, struct ring *ring, const struct writer *message)
{
    return frame_send(channel, ring, message->head, message->size, message->tail.data,
                      message->tail.size);
}

bool raw_guest_send(struct raw_guest *guest, struct ring *ring)
{
    return send_message(&guest->channel, ring, &guest->message);
}

CUresult raw_guest_receive(struct raw_guest *guest, uint16_t *number)
{
    struct channel *channel = &guest->channel;
    struct reader *reply = &guest->reply;
    *reply = (struct reader){0};
    while (inbox_next(&guest->inbox, &channel->replies, &reply->next, &reply->left) == INBOX_EMPTY)
        if (!channel_sleep(channel, &channel->replies, &(struct backoff){0}, -1))
            return STATUS_DISCONNECTED;
    int32_t status;
    read_header(reply, number, &guest->tag);
    read_fixed(reply, &status, sizeof status);
    return status;
}

CUresult raw_guest_exchange(struct raw_guest *guest, bool blocking)
{
    struct writer ping;
    write_header(&ping, MESSAGE_PING, 2);
    struct ring *commands = &guest->channel.commands;
    if (!raw_guest_send(guest, commands) ||
        (!blocking && !send_message(&guest->channel, commands, &ping)))
        return STATUS_DISCONNECTED;
    uint16_t number = WIRE_REPLY;
    CUresult status = raw_guest_receive(guest, &number);
    if (number == MESSAGE_FAILURE)
        raw_guest_receive(guest, &number);
    return status;
}
