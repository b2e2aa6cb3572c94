#include "link/pci/host.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/grant.h"
#include "link/pci/board.h"
#include "link/pci/host_file.h"
#include "link/pci/pace.h"
#include "link/pci/presence.h"

/* The idle tick is what a program's first call waits for, at most. */
#define IDLE_TICK (50 * MILLISECOND)
/* One program's start or end is often followed by another's start. */
#define BUSY_TICK (2 * MILLISECOND)
#define BUSY_SPELL (100 * MILLISECOND)
/* For a worker to end by itself, once its socket is closed. */
#define GRACE (300 * MILLISECOND)
/* For killed workers to be gone. One that takes longer is in the kernel, and writes no more. */
#define LONGEST_EXIT (500 * MILLISECOND)
#define START_THROTTLE ((struct throttle){.interval = 100 * MILLISECOND, .burst = MOST_SLICES})

/* The host's side of one slice. */
struct seat {
    pid_t worker;     /* 0 once it has been reaped */
    int lifeline;     /* open while the state is WORKER_RUNNING */
    uint64_t kill_at; /* 0 if no kill is due */
    bool clean;
    struct slice_board heard; /* the last whole one of this epoch */
    struct pulse pulse;
    uint64_t held_ticket, held_until; /* the last wish that had to wait for a place */
    bool held;                        /* and no worker has ended since */
};

struct pci_host {
    char path[PATH_MAX], tenant_name[256];
    struct host_file file;
    start_worker_fn *start;
    void *tenant;
    pid_t thread;
    struct host_board board;     /* the truth, which is never read back from the file */
    struct host_board published; /* what the file should hold */
    struct seat seats[MOST_SLICES];
    struct presence presence;
    struct throttle starts, log;
    uint64_t now, busy_until, next_look_at_path;
};

static void complain(struct pci_host *host, const char *message)
{
    if (throttle_allows(&host->log, host->now))
        log_line("vgpud", "pci:%s: %s", host->path, message);
}

static bool publish(struct pci_host *host)
{
    host->board.beat++;
    board_seal(&host->board, sizeof host->board);
    host->published = host->board;
    struct {
        struct host_board board;
        uint64_t life_sign;
    } page = {host->board, host->thread};
    _Static_assert(HOST_BOARD_OFFSET + sizeof page.board == LIFE_SIGN_OFFSET, "they go together");
    return host_file_write(&host->file, HOST_BOARD_OFFSET, &page, sizeof page);
}

static void dismiss(struct pci_host *host, unsigned index)
{
    struct seat *seat = &host->seats[index];
    if (host->board.states[index] != WORKER_RUNNING)
        return;
    shutdown(seat->lifeline, SHUT_RDWR);
    close(seat->lifeline);
    seat->kill_at = host->now + GRACE;
    host->board.states[index] = WORKER_ENDING;
    host->busy_until = host->now + BUSY_SPELL;
}

/* Ends every worker, and voids all that the guest has asked for. */
static void enter_epoch(struct pci_host *host, uint64_t epoch)
{
    for (unsigned i = 0; i < host->board.slice_count; i++) {
        dismiss(host, i);
        host->seats[i].heard = (struct slice_board){0};
    }
    host->board.epoch = epoch;
}

static bool names_a_slice(const struct host_board *board, uint32_t borrower)
{
    for (unsigned i = 0; i < board->slice_count; i++)
        if (borrower == board_borrower(board, i))
            return true;
    return false;
}

/* Clears and frees the heap's units that this borrower has, and those whose entry is junk. */
static bool clear_loans(struct pci_host *host, uint32_t borrower)
{
    struct loan table[MOST_LOANS];
    host_file_read(&host->file, LOAN_TABLE_OFFSET, table, sizeof table);
    struct heap heap = board_heap(&host->board, host->file.size);
    for (unsigned number = heap.first; number < heap.end; number++) {
        uint32_t found = table[number].borrower;
        if (found != borrower && (!found || names_a_slice(&host->board, found)))
            continue;
        if (!host_file_clear(&host->file, number * heap.unit_size, heap.unit_size) ||
            (found && !host_file_write(&host->file, LOAN_TABLE_OFFSET + number * sizeof *table,
                                       &(struct loan){0}, sizeof *table)))
            return false;
    }
    return true;
}

static void begin(struct pci_host *host)
{
    host->board = (struct host_board){
        .magic = VGPU_PCI_MAGIC, .version = PCI_LINK_VERSION, .epoch = board_first_number()};
    board_divide(&host->board, host->file.size);
    /* An earlier daemon's workers may still be on their way out. */
    memset(host->board.states, WORKER_ENDING, host->board.slice_count);
    memset(host->seats, 0, sizeof host->seats);
    /* Whatever the file held before, a unit that is free must be clear. */
    clear_loans(host, 0);
}

static bool clear_slice(struct pci_host *host, unsigned index)
{
    return host_file_clear(&host->file, board_slice_offset(&host->board, index),
                           host->board.slice_size) &&
           clear_loans(host, board_borrower(&host->board, index));
}

/* Returns what a start_worker_fn does. */
static pid_t start_worker(struct pci_host *host, unsigned index, struct error *error)
{
    struct seat *seat = &host->seats[index];
    struct region slice = {-1, board_slice_offset(&host->board, index), host->board.slice_size};
    /* Even a clean one: the guest can write anywhere at any time. */
    if (!clear_slice(host, index)) {
        fail(error, "the host cannot clear the shared memory: %s. Keep it in /dev/shm.",
             strerror(errno));
        return -1;
    }
    seat->clean = false;
    int ends[2];
    if (!host_file_lend(&host->file, &slice) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fail(error,
             "the host cannot open a worker's files: %s. Check vgpud's limit on open files, and "
             "its access to the device's file.",
             strerror(errno));
        if (slice.fd >= 0)
            close(slice.fd);
        return -1;
    }
    unsigned flags =
        CHANNEL_POLLED | (seat->heard.is_pumped ? CHANNEL_PRIVATE_ARENA : CHANNEL_LOANS);
    pid_t worker = host->start(host->tenant, ends[1], &slice, flags, error);
    close(ends[1]);
    close(slice.fd);
    if (worker <= 0) {
        close(ends[0]);
        return worker;
    }
    seat->worker = worker;
    seat->lifeline = ends[0];
    return worker;
}

static bool hold(struct pci_host *host, struct seat *seat, uint64_t ticket)
{
    if (seat->held_ticket != ticket)
        seat->held_until = host->now + PLACE_PATIENCE;
    seat->held_ticket = ticket;
    return seat->held = host->now < seat->held_until;
}

static bool is_held(const struct pci_host *host, const struct seat *seat, uint64_t ticket)
{
    return seat->held && seat->held_ticket == ticket && host->now < seat->held_until;
}

static void answer(struct pci_host *host, unsigned index, uint64_t ticket)
{
    struct error error;
    pid_t worker = start_worker(host, index, &error);
    if (worker == 0 && hold(host, &host->seats[index], ticket))
        return;
    bool started = worker > 0;
    host->board.tickets[index] = ticket;
    host->board.states[index] = started ? WORKER_RUNNING : WORKER_REFUSED;
    host->busy_until = host->now + BUSY_SPELL;
    if (started)
        return;
    memset(host->board.refusal, 0, sizeof host->board.refusal);
    memcpy(host->board.refusal, error.text, strnlen(error.text, sizeof host->board.refusal - 1));
    complain(host, error.text);
}

static bool worker_is_gone(struct pci_host *host, unsigned index)
{
    struct seat *seat = &host->seats[index];
    if (seat->worker && seat->kill_at && host->now >= seat->kill_at) {
        kill(seat->worker, SIGKILL);
        seat->kill_at = 0;
    }
    return !seat->worker && !host_file_is_lent(&host->file, board_slice_offset(&host->board, index),
                                               host->board.slice_size);
}

static uint64_t hear_wish(struct pci_host *host, unsigned index, const struct slice_board *found)
{
    struct seat *seat = &host->seats[index];
    /* Of two agents that have taken a slice unaware of each other, the first keeps it. */
    if (found->epoch == host->board.epoch && board_is_whole(found, sizeof *found) &&
        !board_is_foreign(&seat->heard, found->locks))
        seat->heard = *found;
    pulse_check(&seat->pulse, seat->heard.beat, host->now);
    if (seat->pulse.silence < LONGEST_UNSEEN_SILENCE || seat->heard.wish < FIRST_TICKET)
        return seat->heard.wish;
    if (host->board.states[index] == WORKER_RUNNING)
        complain(host, "the VM has gone, so a worker is ended");
    return WISH_KEEP;
}

static void tend(struct pci_host *host, unsigned index, uint64_t wish)
{
    uint8_t *state = &host->board.states[index];
    if (wish != host->board.tickets[index])
        dismiss(host, index);
    if (*state == WORKER_ENDING && worker_is_gone(host, index))
        *state = WORKER_NONE;
    if (*state == WORKER_RUNNING || *state == WORKER_ENDING)
        return;
    if (wish == WISH_CLEAR && !host->seats[index].clean) {
        /* Only to free the memory early, so a failure can wait until the slice is next needed. */
        clear_slice(host, index);
        host->seats[index].clean = true;
    } else if (wish >= FIRST_TICKET && wish != host->board.tickets[index] &&
               !is_held(host, &host->seats[index], wish) &&
               throttle_allows(&host->starts, host->now)) {
        answer(host, index, wish);
        /* Starting a crowd's workers takes long, and must not pass for silence. */
        publish(host);
    }
}

static bool has_workers(const struct pci_host *host)
{
    for (unsigned i = 0; i < host->board.slice_count; i++)
        if (host->seats[i].worker)
            return true;
    return false;
}

/* A VM that is there may be paused for any time, and one that has ended need not be waited for. */
static void look_for_vm(struct pci_host *host)
{
    if (!has_workers(host)) {
        presence_close(&host->presence);
        return;
    }
    enum vm_state state = presence_look(&host->presence, &host->file, host->now);
    for (unsigned i = 0; i < host->board.slice_count && state != VM_IS_UNSEEN; i++)
        host->seats[i].pulse.silence = state == VM_HAS_ENDED ? LONGEST_UNSEEN_SILENCE : 0;
}

/* Someone has removed the file, and QEMU has made a new one. */
static void follow_path(struct pci_host *host)
{
    host->next_look_at_path = host->now + SECOND;
    if (has_workers(host) ||
        (host->file.fd >= 0 && !host_file_has_changed(&host->file, host->path)))
        return;
    presence_close(&host->presence);
    host_file_close(&host->file);
    struct error error;
    if (!host_file_open(&host->file, host->path, host->tenant_name, &error)) {
        complain(host, error.text);
        return;
    }
    complain(host, "the file was replaced or resized, and is served afresh");
    begin(host);
    publish(host);
}

static void check_own_board(struct pci_host *host)
{
    struct host_board found;
    host_file_read(&host->file, HOST_BOARD_OFFSET, &found, sizeof found);
    if (!memcmp(&found, &host->published, sizeof found))
        return;
    /* The slices are then suspect too, and an error serves their programs better than a hang. */
    complain(host, "the header was overwritten, so the VM's programs are cut off. New ones will "
                   "work. Find what writes to the device in the guest.");
    enter_epoch(host, host->board.epoch + 1);
}

uint64_t pci_host_tick(struct pci_host *host)
{
    host->now = clock_now();
    if (host->now >= host->next_look_at_path)
        follow_path(host);
    if (host->file.fd < 0)
        return SECOND;
    check_own_board(host);
    struct slice_board found[MOST_SLICES];
    host_file_read(&host->file, SLICE_BOARDS_OFFSET, found, sizeof found);
    for (unsigned i = 0; i < host->board.slice_count; i++)
        tend(host, i, hear_wish(host, i, &found[i]));
    look_for_vm(host);
    publish(host);
    return host->now < host->busy_until ? BUSY_TICK : IDLE_TICK;
}

struct pci_host *pci_host_open(const char *file, const char *tenant_name, start_worker_fn *start,
                               void *tenant, struct error *error)
{
    struct pci_host *host = malloc(sizeof *host);
    if (!host) {
        fail(error, "the host is out of memory");
        return NULL;
    }
    *host = (struct pci_host){.start = start,
                              .tenant = tenant,
                              .thread = gettid(),
                              .starts = START_THROTTLE,
                              .log = LOG_THROTTLE};
    snprintf(host->path, sizeof host->path, "%s", file);
    snprintf(host->tenant_name, sizeof host->tenant_name, "%s", tenant_name);
    if (host_file_open(&host->file, file, tenant_name, error)) {
        begin(host);
        if (publish(host))
            return host;
        fail(error, "cannot write to pci:%.200s: %s. Make room on its filesystem.", file,
             strerror(errno));
        host_file_close(&host->file);
    }
    free(host);
    return NULL;
}

void pci_host_worker_ended(struct pci_host *host, pid_t pid)
{
    host->now = clock_now();
    for (unsigned i = 0; i < host->board.slice_count; i++) {
        host->seats[i].held = false;
        if (host->seats[i].worker == pid) {
            dismiss(host, i);
            host->seats[i].worker = 0;
        }
    }
}

void pci_host_wipe(struct pci_host *host)
{
    if (host->file.fd < 0)
        return;
    for (unsigned i = 0; i < host->board.slice_count; i++)
        if (host->seats[i].worker)
            kill(host->seats[i].worker, SIGKILL);
    uint64_t size = host->file.size - SLICE_UNIT, deadline = clock_now() + LONGEST_EXIT;
    while (host_file_is_lent(&host->file, SLICE_UNIT, size) && clock_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    struct error error;
    if (!host_file_retire(&host->file, host->path, &error))
        log_line("vgpud", "%s", error.text);
}

void pci_host_close(struct pci_host *host)
{
    enter_epoch(host, 0);
    if (host->file.fd >= 0)
        publish(host);
    presence_close(&host->presence);
    host_file_close(&host->file);
    free(host);
}
