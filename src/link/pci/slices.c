#include "link/pci/slices.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/absence.h"
#include "link/pci/lending.h"
#include "link/pci/ring_pump.h"

#define HOST_IS_DOWN                                      \
    "nothing serves the PCI device. " HOST_IS_NOT_SERVING \
    " If its file has changed tenants, stop and start this VM."
#define RESTARTED "vgpud has restarted, or the device's memory was overwritten"

/* The host's tick is far shorter. */
#define SUSPICIOUS_SILENCE SECOND
/* For a live host with many workers to start. The program must still be there to learn why not. */
#define BUSY_HOST_GRACE (GRANT_PATIENCE * 2 / 3)
/* For the loans of a process that has ended to come back. */
#define LOAN_PATIENCE (2 * SECOND)

static void note(struct throttle *log, const char *what, const char *why)
{
    if (throttle_allows(log, clock_now()))
        log_line("vgpu agent", "%s: %s", what, why);
}

void slices_refuse(const struct slices *slices, const struct client *client, const char *reason)
{
    if (!slices->quiet)
        note(slices->log, "refused a program", reason);
    grant_refuse(client->socket, reason);
}

static bool host_has_died(const struct slices *slices)
{
    uint64_t sign;
    board_copy(&sign, slices->claims.device.boards + LIFE_SIGN_OFFSET, sizeof sign);
    return sign == FUTEX_OWNER_DIED;
}

/* A host that has died reads as one that has stopped. */
static bool read_host_board(const struct slices *slices, struct host_board *board)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        board_copy(board, slices->claims.device.boards + HOST_BOARD_OFFSET, sizeof *board);
        if (board->magic == VGPU_PCI_MAGIC && board->version == PCI_LINK_VERSION &&
            board_is_whole(board, sizeof *board)) {
            board->epoch = host_has_died(slices) ? 0 : board->epoch;
            return true;
        }
    }
    return false;
}

/* The slices that lie inside the device, which may show only the start of the host's file. */
static unsigned usable_slices(const struct slices *slices)
{
    const struct host_board *host = &slices->claims.host;
    if (host->slice_size < CHANNEL_SMALLEST_REGION || host->slice_size % SLICE_UNIT ||
        host->slice_count > MOST_SLICES)
        return 0;
    return min_u64(host->slice_count, (slices->claims.device.size - SLICE_UNIT) / host->slice_size);
}

static bool meet_host(struct slices *slices, struct error *error)
{
    struct host_board *host = &slices->claims.host;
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
    *slices = (struct slices){.claims.next_number = board_first_number(), .log = log};
    if (!pci_device_open(&slices->claims.device, device, PCI_BUS_FOLDER, error))
        return false;
    if (meet_host(slices, error))
        return true;
    pci_device_close(&slices->claims.device);
    return false;
}

void slices_close(struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        slices_release(slices, i);
    pci_device_close(&slices->claims.device);
}

int slices_socket(const struct slices *slices, unsigned index)
{
    const struct slice *slice = &slices->slices[index];
    return slice->state == SLICE_NOT_OURS ? -1 : slice->client.socket;
}

void slices_release(struct slices *slices, unsigned index)
{
    struct slice *slice = &slices->slices[index];
    if (slice->state == SLICE_NOT_OURS)
        return;
    claims_post_wish(&slices->claims, index, WISH_KEEP, false);
    pci_device_unlock_board(&slices->claims.device, index);
    close(slice->claim);
    if (slice->granted.fd != slice->claim)
        close(slice->granted.fd);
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

bool slices_pump_for(const struct slices *slices, const struct client *client)
{
    return !client->is_trusted && !*slices->claims.device.node;
}

bool slices_take(struct slices *slices, struct client client)
{
    slices->claim_error = 0;
    for (unsigned i = 0; i < slices->count && slices->claims.host.epoch; i++) {
        if (slices->slices[i].state != SLICE_NOT_OURS ||
            slices->claims.host.states[i] == WORKER_RUNNING ||
            slices->claims.host.states[i] == WORKER_ENDING ||
            claims_is_foreign(&slices->claims, i) ||
            !pci_device_lock_board(&slices->claims.device, i))
            continue;
        int fd = claims_open(&slices->claims, i);
        if (fd < 0) {
            slices->claim_error = errno == EBUSY ? slices->claim_error : errno;
            pci_device_unlock_board(&slices->claims.device, i);
            continue;
        }
        slices->slices[i] =
            (struct slice){.state = SLICE_ASKED,
                           .client = client,
                           .claim = fd,
                           .ticket = slices->claims.next_number++,
                           .is_pumped = slices_pump_for(slices, &client),
                           .granted = {fd, board_slice_offset(&slices->claims.host, i),
                                       slices->claims.host.slice_size}};
        return true;
    }
    return false;
}

static bool host_seems_down(const struct slices *slices)
{
    return !slices->claims.host.epoch || slices->pulse.silence >= SUSPICIOUS_SILENCE;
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
             slices->count, slices->claims.device.size / MIB);
}

static void refuse(struct slices *slices, unsigned index, const char *reason)
{
    slices_refuse(slices, &slices->slices[index].client, reason);
    slices_release(slices, index);
}

static void cut_off(struct slices *slices, unsigned index, const char *reason)
{
    note(slices->log, "cut off a program", reason);
    if (slices->claims.may_write)
        channel_leave_cause(&slices->slices[index].granted, reason);
    slices_release(slices, index);
}

/* Returns the socket that stands in for the process's, or -1. */
static int start_pump(struct slice *slice, struct error *error)
{
    struct region in_device = slice->granted;
    /* Of the same size, since the process and its worker must agree on the arena's parts. */
    return region_create(&slice->granted, in_device.size, error)
               ? ring_pump_start(slice->client.socket, &slice->granted, &in_device, error)
               : -1;
}

static void grant(struct slices *slices, unsigned index)
{
    struct slice *slice = &slices->slices[index];
    struct error error;
    int pump = slice->is_pumped ? start_pump(slice, &error) : -1;
    if (slice->is_pumped && pump < 0) {
        refuse(slices, index, error.text);
        return;
    }
    unsigned direct =
        CHANNEL_POLLED | CHANNEL_LOANS | (slices->claims.device.slow ? CHANNEL_SLOW_ARENA : 0);
    bool sent = grant_send(slice->client.socket, &slice->granted,
                           slice->is_pumped ? CHANNEL_PRIVATE_ARENA : direct,
                           &slices->claims.device.address);
    if (slice->is_pumped) {
        close(slice->client.socket);
        slice->client.socket = pump;
    }
    if (sent)
        slice->state = SLICE_GRANTED;
    else
        slices_release(slices, index);
}

static void await_answer(struct slices *slices, unsigned index, uint64_t now)
{
    const struct host_board *host = &slices->claims.host;
    bool answered = host->tickets[index] == slices->slices[index].ticket;
    uint64_t grace = host_seems_down(slices) ? 0 : BUSY_HOST_GRACE;
    if (!answered && now < slices->slices[index].client.deadline + grace)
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
    /* A host that is only held up leaves its board whole. */
    if (slices->unreadable.silence >= LONG_SILENCE)
        cut_off(slices, index,
                "the device's memory was overwritten, or vgpud is now another version");
    else if (slices->claims.host.states[index] != WORKER_RUNNING ||
             slices->claims.host.tickets[index] != slices->slices[index].ticket)
        cut_off(slices, index, "its worker has ended, and vgpud's log may say why");
}

static void mark_silence(struct slices *slices)
{
    bool is_silent = slices->pulse.silence >= LONG_SILENCE;
    if (is_silent == slices->is_silent)
        return;
    slices->is_silent = is_silent;
    if (!slices->quiet && slices_count_in(slices, SLICE_GRANTED))
        note(slices->log, "vgpud",
             is_silent ? "it is silent, and programs wait for it" : "it is back");
    for (const struct slice *slice = slices->slices; slice < slices->slices + slices->count;
         slice++)
        if (slice->state == SLICE_GRANTED)
            channel_mark_silence(&slice->granted, slice->client.socket, is_silent);
}

bool slices_are_settled(const struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (slices->slices[i].state != SLICE_NOT_OURS ||
            (!host_seems_down(slices) && !claims_needs_nothing(&slices->claims, i)))
            return false;
    return true;
}

void slices_hear(struct slices *slices, unsigned index, uint64_t now)
{
    struct slice *slice = &slices->slices[index];
    struct loan_request request;
    /* The request for the channel is still there too, and is as long. */
    if (recv(slice->client.socket, &request, sizeof request, MSG_DONTWAIT) != sizeof request ||
        (request.kind != LOAN_BORROW && request.kind != LOAN_RETURN) ||
        slice->state != SLICE_GRANTED || slice->is_pumped)
        return;
    slice->request = request;
    slice->client.deadline = now + LOAN_PATIENCE;
}

static bool loans_are_coming_back(const struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (claims_is_given_back(&slices->claims, i) &&
            lending_has_lent(&slices->claims.device, &slices->claims.host, i))
            return true;
    return false;
}

static void answer_request(struct slices *slices, unsigned index, uint64_t now)
{
    struct slice *slice = &slices->slices[index];
    bool borrows = slice->request.kind == LOAN_BORROW;
    if (!borrows && slices->claims.may_write)
        lending_take_back(&slices->claims.device, &slices->claims.host, index,
                          slice->request.place);
    /* Before the search, as they may come back during it. */
    bool may_wait = borrows && now < slice->client.deadline && loans_are_coming_back(slices);
    struct region unit;
    if (borrows && slices->claims.may_write &&
        lending_lend(&slices->claims.device, &slices->claims.host, index, slice->request.place,
                     &unit)) {
        grant_send(slice->client.socket, &unit, 0, NULL);
        close(unit.fd);
    } else if (may_wait) {
        return;
    } else {
        grant_refuse(slice->client.socket, "nothing is lent");
    }
    slice->request.kind = 0;
}

static bool has_request(const struct slice *slice)
{
    return slice->state == SLICE_GRANTED && slice->request.kind;
}

bool slices_await_host(const struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (slices->slices[i].state == SLICE_ASKED || has_request(&slices->slices[i]))
            return true;
    return false;
}

static bool has_same_slices(const struct host_board *a, const struct host_board *b)
{
    return a->slice_size == b->slice_size && a->slice_count == b->slice_count;
}

/* No worker outlives its epoch. A request can be made again, unless the slices have moved. */
static void change_epoch(struct slices *slices, const struct host_board *next)
{
    bool may_ask_again = next->epoch && has_same_slices(next, &slices->claims.host);
    for (unsigned i = 0; i < slices->count; i++) {
        if (slices->slices[i].state == SLICE_GRANTED)
            cut_off(slices, i,
                    next->epoch ? RESTARTED : "vgpud has ended, or has stopped serving this VM");
        else if (slices->slices[i].state == SLICE_ASKED && may_ask_again)
            slices->slices[i].ticket = slices->claims.next_number++;
        else if (slices->slices[i].state == SLICE_ASKED)
            refuse(slices, i, next->epoch ? RESTARTED ". Start the program again." : HOST_IS_DOWN);
    }
    slices->claims.host = *next;
    slices->count = usable_slices(slices);
}

void slices_listen(struct slices *slices, uint64_t now)
{
    struct host_board found;
    bool whole = read_host_board(slices, &found);
    slices->claims.may_write = found.magic == VGPU_PCI_MAGIC && found.version == PCI_LINK_VERSION;
    if (whole && (found.epoch != slices->claims.host.epoch ||
                  !has_same_slices(&found, &slices->claims.host)))
        change_epoch(slices, &found);
    else if (whole)
        slices->claims.host = found;
    pulse_check(&slices->pulse, slices->claims.host.beat, now);
    pulse_check(&slices->unreadable, slices->unreadable.beat + whole, now);
    mark_silence(slices);
    for (unsigned i = 0; i < slices->count; i++) {
        if (slices->slices[i].state == SLICE_ASKED)
            await_answer(slices, i, now);
        else if (slices->slices[i].state == SLICE_GRANTED)
            watch_worker(slices, i);
        else
            claims_disown_if_abandoned(&slices->claims, i, now);
    }
    for (unsigned i = 0; i < slices->count; i++)
        if (has_request(&slices->slices[i]))
            answer_request(slices, i, now);
}

void slices_publish(struct slices *slices)
{
    for (unsigned i = 0; i < slices->count; i++)
        if (slices->slices[i].state != SLICE_NOT_OURS)
            claims_post_wish(&slices->claims, i, slices->slices[i].ticket,
                             slices->slices[i].is_pumped);
}
