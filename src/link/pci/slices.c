#include "link/pci/slices.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/absence.h"

#define HOST_IS_DOWN "nothing serves the PCI device. " HOST_IS_NOT_SERVING

/* The host's tick is far shorter. */
#define SUSPICIOUS_SILENCE SECOND

enum {
    /* A board is torn only while its writer is in the middle of it. */
    READ_ATTEMPTS = 3
};

static void note(struct throttle *log, const char *what, const char *why)
{
    if (throttle_allows(log, clock_now()))
        log_line("vgpu agent", "%s: %s", what, why);
}

void client_refuse(const struct client *client, const char *reason, struct throttle *log)
{
    note(log, "refused a program", reason);
    grant_refuse(client->socket, reason);
}

static bool read_host_board(const struct slices *slices, struct host_board *board)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        board_copy(board, slices->device.boards + HOST_BOARD_OFFSET, sizeof *board);
        if (board->magic == VGPU_PCI_MAGIC && board->version == PCI_LINK_VERSION &&
            board_is_whole(board, sizeof *board))
            return true;
    }
    return false;
}

/* The slices that lie inside the device, which may show only the start of the host's file. */
static unsigned usable_slices(const struct slices *slices)
{
    const struct host_board *host = &slices->host;
    if (host->slice_size < CHANNEL_SMALLEST_REGION || host->slice_size % SLICE_UNIT ||
        host->slice_count > MOST_SLICES)
        return 0;
    return min_u64(host->slice_count, (slices->device.size - SLICE_UNIT) / host->slice_size);
}

static bool meet_host(struct slices *slices, struct error *error)
{
    struct host_board *host = &slices->host;
    bool whole = read_host_board(slices, host);
    if (host->version != PCI_LINK_VERSION)
        return fail(error,
                    "the host speaks version %u of the PCI link, and this agent version %d. "
                    "Upgrade vgpu on the %s.",
                    host->version, PCI_LINK_VERSION,
                    host->version < PCI_LINK_VERSION ? "host" : "guest");
    /* Without a whole board there are no slices, until slices_listen finds one. */
    if (!whole) {
        *host = (struct host_board){0};
        return true;
    }
    if (!host->epoch)
        return fail(error, HOST_IS_DOWN);
    slices->count = usable_slices(slices);
    return slices->count ||
           fail(error, "the device is much smaller than the host's file. Give both the same size.");
}

bool slices_open(struct slices *slices, const char *device, struct throttle *log,
                 struct error *error)
{
    *slices = (struct slices){.next_number = board_first_number(), .log = log};
    if (!pci_device_open(&slices->device, device, PCI_BUS_FOLDER, error))
        return false;
    if (meet_host(slices, error))
        return true;
    pci_device_close(&slices->device);
    return false;
}

void slices_close(struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        slices_release(slices, i);
    pci_device_close(&slices->device);
}

int slices_socket(const struct slices *slices, unsigned index)
{
    const struct slice *slice = &slices->slices[index];
    return slice->state == SLICE_NOT_OURS ? -1 : slice->client.socket;
}

static struct slice_board *board_of(const struct slices *slices, unsigned index)
{
    return (struct slice_board *)(slices->device.boards + SLICE_BOARDS_OFFSET) + index;
}

/* Only while the slice is claimed. */
static void post_wish(struct slices *slices, unsigned index, uint64_t wish)
{
    struct slice_board board = {slices->host.epoch, slices->next_number++, wish, 0};
    board_seal(&board, sizeof board);
    if (slices->may_write)
        board_copy(board_of(slices, index), &board, sizeof board);
}

void slices_release(struct slices *slices, unsigned index)
{
    struct slice *slice = &slices->slices[index];
    if (slice->state == SLICE_NOT_OURS)
        return;
    post_wish(slices, index, WISH_KEEP);
    close(slice->claim);
    shutdown(slice->client.socket, SHUT_RDWR);
    close(slice->client.socket);
    slice->state = SLICE_NOT_OURS;
}

unsigned slices_count_in(const struct slices *slices, unsigned state)
{
    unsigned count = 0;
    for (unsigned i = 0; i < slices->count; i++)
        count += slices->slices[i].state == state;
    return count;
}

static int claim(const struct slices *slices, unsigned index)
{
    return pci_device_claim(&slices->device, board_slice_offset(&slices->host, index),
                            slices->host.slice_size);
}

bool slices_take(struct slices *slices, struct client client)
{
    slices->claim_error = 0;
    for (unsigned i = 0; i < slices->count && slices->host.epoch; i++) {
        if (slices->slices[i].state != SLICE_NOT_OURS || slices->host.states[i] == WORKER_RUNNING ||
            slices->host.states[i] == WORKER_ENDING)
            continue;
        int fd = claim(slices, i);
        if (fd < 0 && errno != EBUSY)
            slices->claim_error = errno;
        if (fd < 0)
            continue;
        slices->slices[i] = (struct slice){SLICE_ASKED, client, fd, slices->next_number++};
        return true;
    }
    return false;
}

static bool host_seems_down(const struct slices *slices)
{
    return !slices->host.epoch || slices->pulse.silence >= SUSPICIOUS_SILENCE;
}

void slices_explain_wait(const struct slices *slices, struct error *error)
{
    if (host_seems_down(slices))
        fail(error, HOST_IS_DOWN);
    else if (slices->claim_error)
        fail(error,
             "the agent cannot open a slice of the device: %s. Check its limit on open files, and "
             "that /proc is mounted.",
             strerror(slices->claim_error));
    else
        fail(error,
             "the PCI region is full: all %u slices of its %" PRIu64 " MiB are in use. End another "
             "CUDA program, or give the VM's device and the host's file a larger size.",
             slices->count, slices->device.size / MIB);
}

static void refuse(struct slices *slices, unsigned index, const char *reason)
{
    client_refuse(&slices->slices[index].client, reason, slices->log);
    slices_release(slices, index);
}

static void cut_off(struct slices *slices, unsigned index, const char *reason)
{
    note(slices->log, "cut off a program", reason);
    slices_release(slices, index);
}

static void grant(struct slices *slices, unsigned index)
{
    struct slice *slice = &slices->slices[index];
    struct region region = {slice->claim, board_slice_offset(&slices->host, index),
                            slices->host.slice_size};
    unsigned flags = CHANNEL_POLLED | (slices->device.slow ? CHANNEL_SLOW_ARENA : 0);
    if (grant_send(slice->client.socket, &region, flags, &slices->device.address))
        slice->state = SLICE_GRANTED;
    else
        slices_release(slices, index);
}

static void await_answer(struct slices *slices, unsigned index, uint64_t now)
{
    const struct host_board *host = &slices->host;
    bool answered = host->tickets[index] == slices->slices[index].ticket;
    if (!answered && now < slices->slices[index].client.deadline)
        return;
    if (answered && host->states[index] == WORKER_RUNNING) {
        grant(slices, index);
        return;
    }
    struct error error;
    if (!answered && host_seems_down(slices))
        fail(&error, HOST_IS_DOWN);
    else if (answered && host->states[index] == WORKER_REFUSED)
        fail(&error, "%.*s", (int)sizeof host->refusal, host->refusal);
    else
        fail(&error, "the host did not start a worker in time. See vgpud's log, and try again.");
    refuse(slices, index, error.text);
}

static void watch_worker(struct slices *slices, unsigned index)
{
    if (slices->pulse.silence >= LONGEST_HOST_SILENCE)
        cut_off(slices, index, HOST_IS_DOWN);
    else if (slices->host.states[index] != WORKER_RUNNING ||
             slices->host.tickets[index] != slices->slices[index].ticket)
        cut_off(slices, index, "its worker has ended. See vgpud's log.");
}

static bool is_given_back(const struct slices *slices, unsigned index)
{
    struct slice_board board;
    board_copy(&board, board_of(slices, index), sizeof board);
    return board.wish == WISH_CLEAR && board.epoch == slices->host.epoch &&
           board_is_whole(&board, sizeof board);
}

/* Any agent does this for any slice, since the one that granted it may be gone. */
static void give_back_if_abandoned(struct slices *slices, unsigned index)
{
    if (slices->host.states[index] == WORKER_RUNNING || is_given_back(slices, index))
        return;
    int fd = claim(slices, index);
    if (fd < 0)
        return;
    post_wish(slices, index, WISH_CLEAR);
    close(fd);
}

bool slices_are_settled(const struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (slices->slices[i].state != SLICE_NOT_OURS ||
            (!host_seems_down(slices) && !is_given_back(slices, i)))
            return false;
    return true;
}

static bool has_same_slices(const struct host_board *a, const struct host_board *b)
{
    return a->slice_size == b->slice_size && a->slice_count == b->slice_count;
}

/* No worker outlives its epoch. A request can be made again, unless the slices have moved. */
static void change_epoch(struct slices *slices, const struct host_board *next)
{
    bool may_ask_again = next->epoch && has_same_slices(next, &slices->host);
    const char *reason = next->epoch ? "vgpud has restarted, or the device's memory was "
                                       "overwritten. Start the program again."
                                     : HOST_IS_DOWN;
    for (unsigned i = 0; i < slices->count; i++) {
        if (slices->slices[i].state == SLICE_GRANTED)
            cut_off(slices, i, reason);
        else if (slices->slices[i].state == SLICE_ASKED && may_ask_again)
            slices->slices[i].ticket = slices->next_number++;
        else if (slices->slices[i].state == SLICE_ASKED)
            refuse(slices, i, reason);
    }
    slices->host = *next;
    slices->count = usable_slices(slices);
}

void slices_listen(struct slices *slices, uint64_t now)
{
    struct host_board found;
    bool whole = read_host_board(slices, &found);
    slices->may_write = found.magic == VGPU_PCI_MAGIC && found.version == PCI_LINK_VERSION;
    if (whole && (found.epoch != slices->host.epoch || !has_same_slices(&found, &slices->host)))
        change_epoch(slices, &found);
    else if (whole)
        slices->host = found;
    pulse_check(&slices->pulse, slices->host.beat, now);
    for (unsigned i = 0; i < slices->count; i++) {
        if (slices->slices[i].state == SLICE_ASKED)
            await_answer(slices, i, now);
        else if (slices->slices[i].state == SLICE_GRANTED)
            watch_worker(slices, i);
        else
            give_back_if_abandoned(slices, i);
    }
}

void slices_publish(struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (slices->slices[i].state != SLICE_NOT_OURS)
            post_wish(slices, i, slices->slices[i].ticket);
}
