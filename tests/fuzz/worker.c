/*
 * The command stream, from "hello" on, into the worker's own dispatcher on the null device.
 *
 * The guest has no thread: it acts whenever the worker flushes its replies. It waits for the answer
 * to each blocking command, unless the tag is negative.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/paths.h"
#include "channel/frame.h"
#include "child.h"
#include "described_seeds.h"
#include "host/worker/core/console.h"
#include "host/worker/core/dispatch.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "host/worker/serve.h"
#include "script.h"
#include "watched_driver.h"
#include "watched_libraries.h"

enum {
    MOST_CALLS = 4096,
    /* A copy may ask for terabytes, a piece at a time. */
    MOST_NOTICES = 64,
};

static struct channel guest;
static struct input script;
static struct inbox inbox;
static unsigned notices;

/* By the tag that this guest gave them: each blocking command's number, until it is answered. */
static uint16_t unanswered[MOST_CALLS];
static uint32_t calls, answers, awaited;

void __real_channel_flush(struct channel *channel, struct ring *ring);
void __wrap_channel_flush(struct channel *channel, struct ring *ring);

static void send_command(struct input message)
{
    uint16_t number = take_number(&message, sizeof number);
    bool waits = (int32_t)take_number(&message, sizeof(uint32_t)) >= 0;
    bool blocks = number < command_count && commands[number].blocking;
    struct writer head;
    write_header(&head, number, blocks ? ++calls : 0);
    if (blocks)
        unanswered[calls] = number;
    if (blocks && waits)
        awaited = calls;
    REQUIRE(frame_send(&guest, &guest.commands, head.head, head.size, message.data, message.size));
}

static void send_more(void)
{
    while (script.size && !awaited && calls < MOST_CALLS - 2)
        send_command(take_message(&script));
    /* The last answer shows that the queued commands have run too. */
    static bool ended;
    if (!awaited && !ended) {
        ended = true;
        send_command((struct input){(uint8_t[]){MESSAGE_PING}, 1});
    } else if (answers == calls) {
        _exit(0);
    }
}

static void take_reply(uint32_t tag, struct reader *reader)
{
    REQUIRE(tag <= calls && unanswered[tag]);
    int32_t status;
    read_fixed(reader, &status, sizeof status);
    if (status != CUDA_SUCCESS) {
        read_bytes(reader);
        REQUIRE(read_finish(reader));
    } else if (unanswered[tag] == MESSAGE_CLAIM_ADDRESSES) {
        watch_arena(session.arena, channel_arena_size(&guest));
    }
    unanswered[tag] = 0;
    answers++;
    if (tag == awaited)
        awaited = 0;
    send_more();
}

static void resume(struct reader *reader)
{
    static const uint8_t bytes[64 * KIB];
    struct run_task_request request;
    REQUIRE(decode_run_task_request(reader, &request) && request.size <= LARGEST_PIECE);
    /* A longer piece gets a wrong answer, as the right one might not fit the ring. */
    struct writer answer;
    write_header(&answer, MESSAGE_RESUME, 0);
    encode_resume_request(
        &answer,
        &(struct resume_request){request.question, {bytes, min_u64(request.size, sizeof bytes)}});
    frame_send(&guest, &guest.urgent, answer.head, answer.size, answer.tail.data, answer.tail.size);
}

static void take_notice(uint16_t number, struct reader *reader)
{
    struct failure_request failure;
    if (++notices > MOST_NOTICES)
        _exit(0);
    if (number == MESSAGE_RUN_TASK)
        resume(reader);
    else if (number == MESSAGE_FAILURE)
        REQUIRE(decode_failure_request(reader, &failure) && failure.status != CUDA_SUCCESS);
    else if (number == MESSAGE_TASK_RELEASED)
        REQUIRE(decode_task_released_request(reader, &(struct task_released_request){0}));
    else
        REQUIRE(number == MESSAGE_DOWNLOADED &&
                decode_downloaded_request(reader, &(struct downloaded_request){0}));
}

/* The worker holds its outbox's lock here, so one thread at a time is the guest. */
void __wrap_channel_flush(struct channel *channel, struct ring *ring)
{
    __real_channel_flush(channel, ring);
    while (ring == &session.channel.replies) {
        struct reader reader = {0};
        enum inbox_result result = inbox_next(&inbox, &guest.replies, &reader.next, &reader.left);
        if (result == INBOX_EMPTY)
            return;
        REQUIRE(result == INBOX_MESSAGE);
        uint16_t number;
        uint32_t tag;
        read_header(&reader, &number, &tag);
        if (number == WIRE_REPLY)
            take_reply(tag, &reader);
        else
            take_notice(number, &reader);
    }
}

static void serve(struct input input)
{
    script = input;
    unsigned flags = take_setting(&script).flags;
    struct region region;
    struct error error;
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(region_create(&region, 128 * MIB, &error));
    REQUIRE(channel_open(&guest, ends[0], region, flags, &error));
    REQUIRE(channel_open(&session.channel, ends[1], region, flags, &error));
    REQUIRE(jobs_init(&error) && console_capture(&error));
    static struct rules rules = {
        .entries = 1, .memory = GIB, .host_memory = 256 * MIB, .gates = {GATE_FREE}};
    static struct ledger ledger;
    tenant = (struct tenant_files){&rules, &ledger, ledger.entries};
    session.backend_name = "null";
    send_more();
    serve_forever();
}

void fuzz_one(struct input input)
{
    run_in_child(serve, input);
}

static void try_and_add(struct buffer *seed)
{
    fuzz_one((struct input){seed->data, seed->size});
    add_script(seed);
}

static void try_once(struct buffer *built)
{
    fuzz_one((struct input){built->data, built->size});
    buffer_free(built);
}

void fuzz_start(void)
{
    /* Once, and not in each child. */
    char library[PATH_MAX];
    struct error error;
    REQUIRE(path_beside_program("libvgpu-null.so", library, &error) && dlopen(library, RTLD_NOW));
    add_recordings("command");
    watch_libraries();
    if (getenv("VGPU_FUZZ_SEEDS")) {
        build_described_seeds(try_and_add);
        require_every_call_reached();
        build_straying_scripts(try_once);
    }
}
