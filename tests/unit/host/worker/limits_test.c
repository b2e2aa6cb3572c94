/* Past each of the worker's stated limits comes a refusal, under a cap on its memory and time. */
#include <lz4.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <zstd.h>

#include "raw_guest.h"
#include "testing.h"

#define PTX_HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"
/* What the worker may add to its peak use of memory, and what each bomb holds. */
#define MEMORY_CAP (48 * MIB)
#define BOMB_SIZE (192 * MIB)

enum {
    PROCESSOR_SECONDS = 10,
    PTX = 1,
    CUBIN = 2,
    LZ4 = 0x2000,
    ZSTD = 0x8000,
};

struct fatbin {
    uint64_t magic, entries_size;
    uint32_t kind, header_size;
    uint64_t padded_size;
    uint32_t packed_size, unused[2], arch;
    uint64_t name, flags, reserved, unpacked_size;
};

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;
static uint64_t memory_at_start;

static uint64_t peak_memory(void)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/status", guest->worker);
    FILE *status = fopen(text, "r");
    assert_non_null(status);
    uint64_t peak = 0;
    while (fgets(text, sizeof text, status))
        if (!strncmp(text, "VmHWM:", 6))
            peak = strtoull(text + 6, NULL, 10) * KIB;
    fclose(status);
    assert_true(peak);
    return peak;
}

static int start(void **state)
{
    (void)state;
    raw_guest_start(guest);
    const struct rlimit time = {PROCESSOR_SECONDS, PROCESSOR_SECONDS};
    assert_int_equal(prlimit(guest->worker, RLIMIT_CPU, &time, NULL), 0);
    raw_guest_open_session(guest);
    memory_at_start = peak_memory();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    assert_int_equal(CALL(guest, PING, ping, 0), CUDA_SUCCESS);
    assert_in_range(peak_memory(), 0, memory_at_start + MEMORY_CAP);
    return raw_guest_stop(guest);
}

static CUresult load(const void *image, size_t size)
{
    for (size_t done = 0; done < size; done += LARGEST_PIECE) {
        struct bytes piece = {(const char *)image + done, min_u64(size - done, LARGEST_PIECE)};
        assert_int_equal(QUEUE(guest, MODULE_APPEND, module_append, 0, done, piece), CUDA_SUCCESS);
    }
    CUresult status = CALL(guest, MODULE_LOAD, module_load, CONTEXT, FREE_ID, {0}, 0);
    return status == CUDA_SUCCESS ? QUEUE(guest, MODULE_UNLOAD, module_unload, FREE_ID) : status;
}

static void assert_refused(const void *image, size_t size, CUresult status, const char *reason)
{
    assert_int_equal(load(image, size), status);
    struct bytes text = read_bytes(&guest->reply);
    if (!text.data || !memmem(text.data, text.size, reason, strlen(reason)))
        fail_msg("\"%.*s\" lacks \"%s\"", (int)text.size, (const char *)text.data, reason);
}

static size_t size_of(const struct fatbin *fatbin)
{
    return sizeof *fatbin + fatbin->padded_size;
}

/* The caller frees it. */
static struct fatbin *pack(uint32_t kind, uint64_t flags, const void *code, size_t size)
{
    const size_t room = 2 * MIB;
    struct fatbin *fatbin = calloc(1, sizeof *fatbin + room);
    assert_non_null(fatbin);
    char *payload = (char *)(fatbin + 1);
    size_t packed = flags == ZSTD
                        ? ZSTD_compress(payload, room, code, size, 1)
                        : (size_t)LZ4_compress_default(code, payload, (int)size, (int)room);
    assert_in_range(packed, 1, room);
    *fatbin = (struct fatbin){.magic = UINT64_C(0x00100001BA55ED50),
                              .entries_size = 64 + packed,
                              .kind = kind,
                              .header_size = 64,
                              .padded_size = packed,
                              .packed_size = packed,
                              .arch = 75,
                              .flags = flags,
                              .unpacked_size = size};
    return fatbin;
}

static void bombs_are_refused_whatever_size_they_state(void **state)
{
    (void)state;
    void *zeros = calloc(1, BOMB_SIZE);
    const uint64_t packings[] = {ZSTD, LZ4};
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        struct fatbin *bomb = pack(PTX, packings[i], zeros, BOMB_SIZE);
        const struct {
            uint64_t stated;
            const char *reason;
        } cases[] = {
            {GIB + 1, "the limit is 1 GiB"},
            {UINT64_MAX, "the limit is 1 GiB"},
            {MIB, "more than the 1048576 bytes that it states"},
        };
        /* The software device would refuse a cubin for another reason, without unpacking it. */
        for (bomb->kind = PTX; bomb->kind <= CUBIN; bomb->kind++)
            for (size_t j = 0; j < COUNT_OF(cases); j++) {
                bomb->unpacked_size = cases[j].stated;
                assert_refused(bomb, size_of(bomb), CUDA_ERROR_INVALID_IMAGE, cases[j].reason);
            }
        free(bomb);
    }
    free(zeros);
}

static void nothing_reaches_the_driver_unchecked(void **state)
{
    (void)state;
    struct fatbin *fatbin = pack(PTX, ZSTD, PTX_HEADER, strlen(PTX_HEADER));
    size_t size = size_of(fatbin), entry_size = fatbin->entries_size;
    assert_int_equal(load(fatbin, size), CUDA_SUCCESS);

    memcpy((char *)fatbin + size, &fatbin->kind, entry_size);
    fatbin->entries_size *= 2;
    assert_refused(fatbin, size + entry_size, CUDA_ERROR_INVALID_IMAGE, "just one entry");
    fatbin->entries_size = entry_size;

    fatbin->flags = 0x1000;
    fatbin->unpacked_size = 8 * GIB;
    assert_refused(fatbin, size, CUDA_ERROR_INVALID_IMAGE, "neither zstd nor LZ4");
    free(fatbin);

    fatbin = pack(CUBIN, LZ4, "\177ELF", 4);
    assert_refused(fatbin, size_of(fatbin), CUDA_ERROR_INVALID_IMAGE, "the cubin is cut short");
    free(fatbin);
}

/* The caller frees it. */
static char *nested_ptx(const char *brackets, size_t depth)
{
    static const char start[] = PTX_HEADER "// {(\n/* {( */ .file 1 \"{(\"\n.entry k() ";
    char *text = calloc(1, sizeof start + 2 * depth);
    assert_non_null(text);
    char *body = stpcpy(text, start);
    memset(body, brackets[0], depth);
    memset(body + depth, brackets[1], depth);
    return text;
}

static void ptx_nests_up_to_the_limit_and_no_deeper(void **state)
{
    (void)state;
    char *text = nested_ptx("{}", DEEPEST_PTX_NESTING);
    assert_int_equal(load(text, strlen(text)), CUDA_SUCCESS);
    free(text);
    const size_t depths[] = {DEEPEST_PTX_NESTING + 1, MIB};
    for (size_t i = 0; i < 2 * COUNT_OF(depths); i++) {
        text = nested_ptx(i % 2 ? "{}" : "()", depths[i / 2]);
        assert_refused(text, strlen(text), CUDA_ERROR_INVALID_PTX, "over 64 deep");
        struct fatbin *fatbin = pack(PTX, ZSTD, text, strlen(text));
        assert_refused(fatbin, size_of(fatbin), CUDA_ERROR_INVALID_PTX, "over 64 deep");
        free(fatbin);
        free(text);
    }
}

static void the_last_handle_works_and_the_next_is_refused(void **state)
{
    (void)state;
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, MOST_HANDLES - 1, 0), 0);
    assert_int_equal(QUEUE(guest, EVENT_CREATE, event_create, CONTEXT, MOST_HANDLES, 0),
                     CUDA_ERROR_INVALID_HANDLE);
}

static void a_message_over_the_limit_ends_its_worker_before_it_is_read(void **state)
{
    const uint32_t lengths[] = {LARGEST_FRAME + 1, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        start(state);
        struct channel *channel = &guest->channel;
        assert_true(channel_write(channel, &channel->commands, &lengths[i], sizeof lengths[i]));
        write_header(&guest->message, MESSAGE_PING, 1);
        assert_int_equal(raw_guest_exchange(guest, true), STATUS_DISCONNECTED);
        assert_int_equal(raw_guest_stop(guest), W_EXITCODE(1, 0));
    }
}

static CUresult append(uint8_t slot, uint64_t offset, const char *text)
{
    return QUEUE(guest, MODULE_APPEND, module_append, slot, offset, {text, strlen(text)});
}

static void images_that_arrive_at_once_stay_apart(void **state)
{
    (void)state;
    static const char head[] = ".version 8.0\n.target sm_75\n.address_size 64\n";
    const uint8_t last = IMAGE_SLOTS - 1;
    assert_int_equal(append(0, 0, head), CUDA_SUCCESS);
    assert_int_equal(append(last, 0, head), CUDA_SUCCESS);
    assert_int_equal(append(0, strlen(head), "nonsense"), CUDA_SUCCESS);
    assert_int_equal(append(last, strlen(head), ".entry k() {ret;}"), CUDA_SUCCESS);
    assert_int_equal(CALL(guest, MODULE_LOAD, module_load, CONTEXT, FREE_ID, {0}, 0),
                     CUDA_ERROR_INVALID_PTX);
    assert_int_equal(CALL(guest, MODULE_LOAD, module_load, CONTEXT, FREE_ID, {0}, last),
                     CUDA_SUCCESS);
}

static void there_is_no_slot_past_the_last_and_no_room_past_a_slots_end(void **state)
{
    (void)state;
    assert_int_equal(append(IMAGE_SLOTS, 0, "x"), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MODULE_RECALL, module_recall, {0}, IMAGE_SLOTS),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL(guest, MODULE_LOAD, module_load, CONTEXT, FREE_ID, {0}, IMAGE_SLOTS),
                     CUDA_ERROR_INVALID_VALUE);
    static char zeros[LARGEST_PIECE];
    for (uint64_t at = 0; at < image_slot_size(1); at += sizeof zeros)
        assert_int_equal(QUEUE(guest, MODULE_APPEND, module_append, 1, at, {zeros, sizeof zeros}),
                         CUDA_SUCCESS);
    assert_int_equal(append(1, image_slot_size(1), "x"), CUDA_ERROR_INVALID_VALUE);
}

#define CAPPED(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAPPED(bombs_are_refused_whatever_size_they_state),
        CAPPED(nothing_reaches_the_driver_unchecked),
        CAPPED(ptx_nests_up_to_the_limit_and_no_deeper),
        CAPPED(images_that_arrive_at_once_stay_apart),
        CAPPED(there_is_no_slot_past_the_last_and_no_room_past_a_slots_end),
        CAPPED(the_last_handle_works_and_the_next_is_refused),
        cmocka_unit_test(a_message_over_the_limit_ends_its_worker_before_it_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
