#include "channel/channel.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first page holds the rings' control words, and then what an agent tells its program. */
#define NOTICES_OFFSET (3 * sizeof(struct ring_shared))
#define COMMANDS_OFFSET MIB
#define COMMANDS_SIZE MIB
#define REPLIES_OFFSET (512 * KIB)
#define REPLIES_SIZE (512 * KIB)
#define URGENT_OFFSET (256 * KIB)
#define URGENT_SIZE (256 * KIB)

/* A huge page. */
#define SMALLEST_LOAN (2 * MIB)

/* A futex wakes faster than the socket, but cannot tell that the peer is gone. */
#define LONGEST_FUTEX_SLEEP (50 * MILLISECOND)

struct notices {
    _Atomic uint32_t silences; /* odd while the host is silent */
    struct error cause;
};

static struct ring ring_at(uint8_t *mapping, unsigned index, uint64_t offset, uint32_t size)
{
    return (struct ring){
        .shared = (struct ring_shared *)mapping + index, .data = mapping + offset, .size = size};
}

/* A touch past the end of a file raises SIGBUS. The guest module checks its own device. */
static bool lies_in_its_file(const struct region *region)
{
    struct stat file;
    return fstat(region->fd, &file) < 0 || !S_ISREG(file.st_mode) ||
           range_within(region->offset, region->size, 0, (uint64_t)file.st_size);
}

bool channel_open(struct channel *channel, int socket, struct region region, unsigned flags,
                  struct error *error)
{
    *channel =
        (struct channel){.region = region, .socket = socket, .flags = flags, .may_spin = true};
    if (region.size < CHANNEL_SMALLEST_REGION || (region.size | region.offset) % CHANNEL_PAGE)
        fail(error, "the channel's memory is too small or not aligned to pages");
    else if (!lies_in_its_file(&region))
        fail(error, "the channel's memory lies past the end of its file. Restart the server.");
    else if (!(channel->mapping = region_map(&region, 0, CHANNEL_ARENA_OFFSET, 0)))
        fail(error, "cannot map the channel's memory: %s", strerror(errno));
    if (!channel->mapping) {
        channel_close(channel);
        return false;
    }
    channel->commands = ring_at(channel->mapping, 0, COMMANDS_OFFSET, COMMANDS_SIZE);
    channel->replies = ring_at(channel->mapping, 1, REPLIES_OFFSET, REPLIES_SIZE);
    channel->urgent = ring_at(channel->mapping, 2, URGENT_OFFSET, URGENT_SIZE);
    return true;
}

void channel_close(struct channel *channel)
{
    if (channel->mapping)
        munmap(channel->mapping, CHANNEL_ARENA_OFFSET);
    close(channel->region.fd);
    close(channel->socket);
    *channel = (struct channel){.region.fd = -1, .socket = -1};
}

uint64_t channel_own_arena_size(const struct channel *channel)
{
    return channel->region.size - CHANNEL_ARENA_OFFSET;
}

uint64_t loan_size(uint64_t region_size)
{
    return min_u64(align_up(region_size / 4, SMALLEST_LOAN), CHANNEL_SPARSE_REGION / MOST_LOANS);
}

static uint64_t room_for_loans(const struct channel *channel)
{
    return channel->flags & CHANNEL_LOANS ? MOST_LOANS * loan_size(channel->region.size) : 0;
}

uint64_t channel_arena_size(const struct channel *channel)
{
    return channel_own_arena_size(channel) + room_for_loans(channel);
}

uint64_t channel_bulk_size(const struct channel *channel)
{
    uint64_t own = channel_own_arena_size(channel);
    uint64_t share =
        channel->flags & CHANNEL_LOANS ? own / MIB * 2 / 3 * MIB : align_up(own / 4, MIB);
    return min_u64(CHANNEL_LARGEST_BULK_AREA, share);
}

bool channel_map_arena(const struct channel *channel, uint64_t address, int access)
{
    uint64_t own = channel_own_arena_size(channel), room = room_for_loans(channel);
    if (!address || !region_map_with(&channel->region, CHANNEL_ARENA_OFFSET, own, address, access))
        return false;
    if (!room || addresses_set_aside(address + own, room))
        return true;
    munmap((void *)address, own);
    return false;
}

static struct notices *notices_in(void *first_page)
{
    return (struct notices *)((uint8_t *)first_page + NOTICES_OFFSET);
}

void channel_leave_cause(const struct region *region, const char *cause)
{
    void *page = region_map(region, 0, CHANNEL_PAGE, 0);
    if (!page)
        return;
    fail(&notices_in(page)->cause, "%s", cause);
    munmap(page, CHANNEL_PAGE);
}

bool channel_read_cause(const struct channel *channel, struct error *cause)
{
    *cause = channel->mapping ? notices_in(channel->mapping)->cause : (struct error){""};
    cause->text[sizeof cause->text - 1] = '\0';
    return *cause->text;
}

void channel_mark_silence(const struct region *region, int socket, bool silent)
{
    void *page = region_map(region, 0, CHANNEL_PAGE, 0);
    if (!page)
        return;
    uint32_t count = atomic_load_explicit(&notices_in(page)->silences, memory_order_relaxed);
    if (count % 2 != silent)
        atomic_store_explicit(&notices_in(page)->silences, count + 1, memory_order_relaxed);
    munmap(page, CHANNEL_PAGE);
    /* Wakes a call that already sleeps. */
    if (silent)
        send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns its number, or 0 if there is none. */
static uint32_t new_silence(const struct channel *channel)
{
    if (!channel->say_host_is_silent)
        return 0;
    uint32_t count =
        atomic_load_explicit(&notices_in(channel->mapping)->silences, memory_order_relaxed);
    return count % 2 && count != channel->said_silence ? count : 0;
}

bool channel_has_new_silence(const struct channel *channel)
{
    return new_silence(channel);
}

void channel_mention_silence(struct channel *channel)
{
    uint32_t silence = new_silence(channel);
    if (silence && atomic_exchange(&channel->said_silence, silence) != silence)
        channel->say_host_is_silent();
}

static uint32_t this_core(void)
{
    return (uint32_t)sched_getcpu() + 1;
}

void channel_flush(struct channel *channel, struct ring *ring)
{
    /* A polled peer runs under another kernel, which numbers its cores in its own way. */
    bool polled = channel->flags & CHANNEL_POLLED;
    if (!polled)
        atomic_store_explicit(&ring->shared->core, this_core(), memory_order_relaxed);
    ring_publish(ring);
    if (polled || !ring_needs_doorbell(ring))
        return;
    /* A full socket already holds a doorbell, and a closed one shows when we next wait. */
    if (ring_doorbell(ring) == DOORBELL_FUTEX)
        syscall(SYS_futex, &ring->shared->head, FUTEX_WAKE, 1);
    else
        send(channel->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool channel_shares_core(const struct channel *channel, const struct ring *ring)
{
    uint32_t core = atomic_load_explicit(&ring->shared->core, memory_order_relaxed);
    return core && !(channel->flags & CHANNEL_POLLED) && core == this_core();
}

/* Yielding is no remedy for a shared core: it does not reach another session or control group. */
bool channel_spin(const struct channel *channel, const struct ring *ring, struct backoff *backoff)
{
    return backoff_spin(backoff, channel->may_spin && !channel_shares_core(channel, ring));
}

bool channel_write(struct channel *channel, struct ring *ring, const void *data, size_t size)
{
    size_t done = ring_write(ring, data, size);
    struct backoff backoff = {0};
    while (done < size) {
        channel_flush(channel, ring);
        size_t written = ring_write(ring, (const uint8_t *)data + done, size - done);
        done += written;
        if (written) {
            backoff_restart(&backoff);
            continue;
        }
        channel_mention_silence(channel);
        if (!channel_pause(channel, &backoff))
            return false;
    }
    return true;
}

/* Returns the socket's events. */
static int wait_for(const struct channel *channel, short events, int other_fd,
                    const struct timespec *timeout)
{
    struct pollfd fds[] = {{channel->socket, events | POLLRDHUP, 0}, {other_fd, POLLIN, 0}};
    return ppoll(fds, COUNT_OF(fds), timeout, NULL) > 0 ? fds[0].revents : 0;
}

/* False if the time ran out, or if something other than the producer ended the sleep. */
static bool sleep_on_futex(struct ring *ring, uint64_t limit)
{
    struct timespec timeout = to_timespec(limit);
    bool rung = !ring_begin_sleep(ring, DOORBELL_FUTEX) ||
                !syscall(SYS_futex, &ring->shared->head, FUTEX_WAIT, ring->position, &timeout) ||
                errno == EAGAIN;
    ring_end_sleep(ring);
    return rung;
}

static bool sleep_on_socket(const struct channel *channel, struct ring *ring, uint64_t limit,
                            int other_fd)
{
    struct timespec timeout = to_timespec(limit);
    int events = ring_begin_sleep(ring, DOORBELL_SOCKET)
                     ? wait_for(channel, POLLIN, other_fd, limit == UINT64_MAX ? NULL : &timeout)
                     : 0;
    ring_end_sleep(ring);
    char doorbells[64];
    if (events & POLLIN)
        recv(channel->socket, doorbells, sizeof doorbells, MSG_DONTWAIT);
    return !(events & ~POLLIN);
}

bool channel_sleep(struct channel *channel, struct ring *ring, const struct backoff *backoff,
                   int other_fd)
{
    if (channel->flags & CHANNEL_POLLED) {
        struct timespec nap = to_timespec(backoff_nap(backoff));
        return !wait_for(channel, 0, other_fd, &nap);
    }
    uint64_t limit = backoff_sleep_limit(backoff);
    if (other_fd >= 0)
        return sleep_on_socket(channel, ring, limit, other_fd);
    /* A limit is counted from before the futex, so the caller must work it out again. */
    return sleep_on_futex(ring, min_u64(limit, LONGEST_FUTEX_SLEEP)) ||
           sleep_on_socket(channel, ring, limit == UINT64_MAX ? limit : 0, -1);
}

bool channel_nap(const struct channel *channel, const struct backoff *backoff)
{
    struct timespec nap = to_timespec(backoff_nap(backoff));
    return !wait_for(channel, 0, -1, &nap);
}

bool channel_pause(const struct channel *channel, struct backoff *backoff)
{
    return backoff_spin(backoff, channel->may_spin) || channel_nap(channel, backoff);
}
