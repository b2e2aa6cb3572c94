/*
 * The PCI boards, at both ends. A real host and a real agent share a file, and the input is a
 * script that drives them, moves their clock, and writes over their boards. Workers are only
 * records here.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "link/pci/host.h"
#include "link/pci/slices.h"

/* Three slices, and a unit of heap. */
#define FILE_SIZE (16 * MIB)

enum {
    MOST_PARTIES = 8,
    /* Above any real process's id. */
    FIRST_WORKER = 1 << 23,
    LONGEST_SCRIPT = 512,
};

enum step {
    HOST_TICKS,
    AGENT_TICKS,
    TIME_PASSES,
    PROGRAM_COMES,
    PROGRAM_GOES,
    WORKER_ENDS,
    HOST_REFUSES,
    HOST_RESTARTS,
    AGENT_RESTARTS,
    FORGE_WISH,
    FORGE_HOST_BOARD,
    PROGRAM_ASKS_ABOUT_LOAN,
    FORGE_LOAN,
    SCRIBBLE,
    STEPS
};

static char path[64];
static struct world {
    int file;
    uint64_t now, number;
    struct pci_host *host;
    struct slices agent;
    bool attached, refusing;
    struct throttle log;
    struct lock_space locks;
    struct channel workers[MOST_PARTIES], programs[MOST_PARTIES]; /* a socket of 0 is none */
    struct channel loans[MOST_PARTIES];                           /* the last to each program */
} world;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_kill(pid_t pid, int signal);
uint64_t __wrap_board_first_number(void);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!world.now || clock != CLOCK_MONOTONIC)
        return __real_clock_gettime(clock, now);
    *now = to_timespec(world.now);
    return 0;
}

int __wrap_kill(pid_t pid, int signal)
{
    (void)signal;
    REQUIRE(pid >= FIRST_WORKER && pid < FIRST_WORKER + MOST_PARTIES);
    REQUIRE(world.workers[pid - FIRST_WORKER].socket);
    return 0;
}

uint64_t __wrap_board_first_number(void)
{
    return world.number += UINT64_C(1) << 32;
}

/* No slice covers the boards, lies outside the file, or is in two hands at once. */
static void require_own_slice(const struct region *slice, const struct channel *holders)
{
    REQUIRE(range_within(slice->offset, slice->size, SLICE_UNIT, FILE_SIZE - SLICE_UNIT));
    for (size_t i = 0; i < MOST_PARTIES; i++) {
        const struct region *held = &holders[i].region;
        REQUIRE(held->offset + held->size <= slice->offset ||
                slice->offset + slice->size <= held->offset);
    }
}

static pid_t start_worker(void *tenant, int socket, const struct region *slice, unsigned flags,
                          struct error *error)
{
    (void)tenant, (void)flags;
    require_own_slice(slice, world.workers);
    for (int i = 0; i < MOST_PARTIES && !world.refusing; i++) {
        if (!world.workers[i].socket) {
            world.workers[i] = (struct channel){
                .socket = dup(socket), .region = {dup(slice->fd), slice->offset, slice->size}};
            return FIRST_WORKER + i;
        }
    }
    fail(error, "no more workers");
    return -1;
}

static void let_go(struct channel *holder)
{
    if (holder->socket)
        channel_close(holder);
    *holder = (struct channel){0};
}

static void end_worker(unsigned index)
{
    let_go(&world.workers[index]);
    pci_host_worker_ended(world.host, FIRST_WORKER + (pid_t)index);
}

static struct host_board host_board(void)
{
    struct host_board board;
    REQUIRE(pread(world.file, &board, sizeof board, HOST_BOARD_OFFSET) == sizeof board);
    return board;
}

static void write_file(const void *data, size_t size, uint64_t offset)
{
    REQUIRE(pwrite(world.file, data, size, (off_t)offset) == (ssize_t)size);
}

static void tick_host(void)
{
    REQUIRE(pci_host_tick(world.host) <= SECOND);
    /* Whatever was written there, the host has put its own truth back. */
    struct host_board board = host_board(), expected;
    board_divide(&expected, FILE_SIZE);
    REQUIRE(board_is_whole(&board, sizeof board) && board.version == PCI_LINK_VERSION);
    REQUIRE(board.slice_count == expected.slice_count && board.slice_size == expected.slice_size);
}

static short events_of(int socket, short wanted)
{
    struct pollfd fd = {socket, wanted, 0};
    return (short)(poll(&fd, 1, 0) > 0 ? fd.revents : 0);
}

static void take_answer(struct channel *program)
{
    struct channel granted = {0};
    struct bus_address bus;
    struct error error = {""};
    if (grant_ask(program->socket, world.now + SECOND, &granted, &bus, &error)) {
        require_own_slice(&granted.region, world.programs);
        *program = granted;
        return;
    }
    /* The agent hands out no slice that a program cannot use. */
    REQUIRE(!strstr(error.text, "the channel's memory"));
    require_reason(&error);
    *program = (struct channel){0};
}

static void tick_agent(void)
{
    struct error error = {""};
    if (!world.attached &&
        !(world.attached = slices_open(&world.agent, path, &world.log, &error))) {
        require_reason(&error);
        return;
    }
    for (unsigned i = 0; i < world.agent.count; i++)
        if (events_of(slices_socket(&world.agent, i), POLLRDHUP))
            slices_release(&world.agent, i);
        else if (events_of(slices_socket(&world.agent, i), POLLIN))
            slices_hear(&world.agent, i, world.now);
    slices_listen(&world.agent, world.now);
    slices_publish(&world.agent);
    slices_are_settled(&world.agent);
    for (struct channel *program = world.programs; program < world.programs + MOST_PARTIES;
         program++)
        if (program->socket && !program->mapping && events_of(program->socket, POLLIN))
            take_answer(program);
}

static void connect_program(unsigned index)
{
    let_go(&world.programs[index]);
    int ends[2];
    if (!world.attached || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    if (slices_take(&world.agent, (struct client){ends[1], world.now + SECOND, true})) {
        world.programs[index] = (struct channel){.socket = ends[0], .region.fd = -1};
        return;
    }
    struct error error = {""};
    slices_explain_wait(&world.agent, &error);
    require_reason(&error);
    close(ends[0]);
    close(ends[1]);
}

static void stop_agent(void)
{
    if (world.attached)
        slices_close(&world.agent);
    world.attached = false;
}

static void start_host(void)
{
    struct error error;
    world.host = pci_host_open(path, "vm", start_worker, NULL, &error);
    REQUIRE(world.host);
}

/* With the right epoch and checksum, as a hostile guest would. */
static void forge_wish(unsigned index, struct input *script)
{
    struct slice_board board = {.epoch = host_board().epoch, .beat = take_number(script, 1)};
    board.wish = take_number(script, sizeof board.wish);
    board.is_pumped = take_number(script, 1);
    board.locks = world.locks;
    board.locks.boot += take_number(script, 1) & 1;
    /* Such an agent keeps its slice for good, so one slice is spared. */
    board.locks.file += index % MOST_SLICES && take_number(script, 1) & 1;
    board_seal(&board, sizeof board);
    write_file(&board, sizeof board, SLICE_BOARDS_OFFSET + index % MOST_SLICES * sizeof board);
}

/* The request goes out by hand, as nobody would answer a program that waited for it. */
static void ask_about_loan(unsigned index, struct input *script)
{
    const struct channel *program = &world.programs[index];
    struct loan_request request = {take_number(script, 1) % 4, take_number(script, 2)};
    if (!program->mapping)
        return;
    if (request.kind == LOAN_RETURN)
        let_go(&world.loans[index]);
    send(program->socket, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
    tick_agent();
    tick_agent();
    char first = 0;
    while (recv(program->socket, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && !first)
        recv(program->socket, &first, 1, 0);
    struct region unit;
    if (!first || !grant_ask_about_loan(program->socket, (struct loan_request){0}, &unit))
        return;
    require_own_slice(&unit, world.programs);
    require_own_slice(&unit, world.loans);
    let_go(&world.loans[index]);
    world.loans[index] = (struct channel){.socket = -1, .region = unit};
}

static void forge_loan(unsigned number, struct input *script)
{
    struct loan loan = {take_number(script, 1), take_number(script, 1)};
    write_file(&loan, sizeof loan, LOAN_TABLE_OFFSET + number % 16 * sizeof loan);
}

static void forge_host_board(unsigned place, struct input *script)
{
    struct host_board board = host_board();
    uint32_t value = take_number(script, sizeof value);
    memcpy((uint8_t *)&board + place * sizeof value, &value, sizeof value);
    board_seal(&board, sizeof board);
    write_file(&board, sizeof board, HOST_BOARD_OFFSET);
}

static void scribble(unsigned size, struct input *script)
{
    uint64_t offset = take_number(script, 2) % BOARDS_SIZE;
    struct input junk = take_bytes(script, size % 32);
    write_file(junk.data, junk.size, offset);
}

static void take_step(struct input *script)
{
    enum step step = take_number(script, 1) % STEPS;
    unsigned value = take_number(script, 1), party = value % MOST_PARTIES;
    switch (step) {
    case HOST_TICKS:
        tick_host();
        break;
    case AGENT_TICKS:
        tick_agent();
        break;
    case TIME_PASSES:
        world.now += value * 10 * MILLISECOND;
        break;
    case PROGRAM_COMES:
        connect_program(party);
        break;
    case PROGRAM_GOES:
        let_go(&world.programs[party]);
        break;
    case WORKER_ENDS:
        end_worker(party);
        break;
    case HOST_REFUSES:
        world.refusing = value & 1;
        break;
    case HOST_RESTARTS:
        pci_host_close(world.host);
        if (value & 1)
            tick_agent();
        start_host();
        break;
    case AGENT_RESTARTS:
        stop_agent();
        break;
    case FORGE_WISH:
        forge_wish(value, script);
        break;
    case FORGE_HOST_BOARD:
        forge_host_board(value, script);
        break;
    case PROGRAM_ASKS_ABOUT_LOAN:
        ask_about_loan(party, script);
        break;
    case FORGE_LOAN:
        forge_loan(value, script);
        break;
    default:
        scribble(value, script);
    }
}

/* Once the abuse is over and its programs are gone, a new program gets a slice. */
static void require_recovery(void)
{
    world.refusing = false;
    for (unsigned i = 0; i < MOST_PARTIES; i++)
        let_go(&world.programs[i]);
    for (int round = 0; !world.programs[0].mapping; round++) {
        REQUIRE(round < 30);
        world.now += 400 * MILLISECOND;
        tick_host();
        for (unsigned i = 0; i < MOST_PARTIES; i++)
            if (world.workers[i].socket && events_of(world.workers[i].socket, POLLRDHUP))
                end_worker(i);
        tick_agent();
        if (!world.programs[0].socket)
            connect_program(0);
    }
}

void fuzz_one(struct input input)
{
    unsigned descriptors = count_descriptors();
    world = (struct world){.file = open(path, O_RDWR | O_CLOEXEC), .now = SECOND};
    world.log = LOG_THROTTLE;
    REQUIRE(ftruncate(world.file, 0) == 0 && ftruncate(world.file, FILE_SIZE) == 0);
    start_host();
    struct pci_device device;
    REQUIRE(pci_device_open(&device, path, PCI_BUS_FOLDER, &(struct error){""}));
    world.locks = device.locks;
    pci_device_close(&device);
    for (struct input script = take_bytes(&input, LONGEST_SCRIPT); script.size;)
        take_step(&script);
    require_recovery();

    stop_agent();
    pci_host_close(world.host);
    for (unsigned i = 0; i < MOST_PARTIES; i++) {
        let_go(&world.programs[i]);
        let_go(&world.workers[i]);
        let_go(&world.loans[i]);
    }
    close(world.file);
    world.now = 0;
    REQUIRE(count_descriptors() == descriptors);
}

static void remove_file(void)
{
    unlink(path);
}

void fuzz_start(void)
{
    strcpy(path, "/dev/shm/vgpu-fuzz-XXXXXX");
    REQUIRE(close(mkstemp(path)) == 0 && atexit(remove_file) == 0);
    static const uint8_t seating[] = {HOST_TICKS,  0, AGENT_TICKS, 0, PROGRAM_COMES, 0,
                                      AGENT_TICKS, 0, HOST_TICKS,  0, AGENT_TICKS,   0};
    for (unsigned step = 0; step < STEPS; step++) {
        struct buffer seed = {0};
        put_bytes(&seed, seating, sizeof seating);
        put_number(&seed, step | 4 << 8, 2);
        put_number(&seed, CHANNEL_SMALLEST_REGION, 4);
        put_bytes(&seed, seating, sizeof seating);
        add_built_seed(&seed);
    }
    struct buffer seed = {0};
    put_bytes(&seed, seating, sizeof seating);
    static const uint8_t kinds[] = {LOAN_BORROW, LOAN_BORROW, LOAN_RETURN, LOAN_BORROW};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        put_bytes(&seed, (uint8_t[]){PROGRAM_ASKS_ABOUT_LOAN, 0, kinds[i], 0, 0}, 5);
    add_built_seed(&seed);
}
