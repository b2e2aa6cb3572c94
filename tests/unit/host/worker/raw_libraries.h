/* Calls described libraries through one raw guest. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "protocol/description.h"
#include "raw_guest.h"
#include "testing.h"

#define ARRAY(type, ...) ((struct bytes){(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})
#define WORDS(...) ARRAY(uint64_t, __VA_ARGS__)
#define ELSEWHERE ((uintptr_t)&raw & ~(uintptr_t)255)
#define GUESTS_END (WINDOW + GIB)
#define NOTHING ((struct bytes){"", 0})

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;
static struct buffer joined;

static inline struct bytes join(struct bytes head, struct bytes words, struct bytes inputs)
{
    joined.size = 0;
    buffer_append(&joined, head.data, head.size);
    buffer_append(&joined, words.data, words.size);
    buffer_append(&joined, inputs.data, inputs.size);
    return (struct bytes){joined.data, joined.size};
}

/* The worker's refusal, negated, or else the library's status. */
static inline int outcome(CUresult result)
{
    int32_t status = -(int)result;
    if (result == CUDA_SUCCESS)
        read_fixed(&guest->reply, &status, sizeof status);
    return status;
}

static inline uint32_t open_library(const struct described_library *library)
{
    struct library_open_request request = {CONTEXT, "", library->version, library->digest};
    snprintf(request.name, sizeof request.name, "%s", library->name);
    write_header(&guest->message, MESSAGE_LIBRARY_OPEN, 1);
    encode_library_open_request(&guest->message, &request);
    return outcome(raw_guest_exchange(guest, true));
}

static inline int job(uint32_t library, uint32_t call, uint32_t id, uint32_t second,
                      struct bytes words, struct bytes inputs)
{
    return outcome(CALL(guest, LIBRARY_JOB, library_job, CONTEXT, library, call, id, second,
                        join(NOTHING, words, inputs)));
}

static inline int queue(uint32_t library, uint32_t call, uint32_t id, uint32_t second,
                        struct bytes bytes)
{
    CUresult result =
        QUEUE(guest, LIBRARY_CALL, library_call, STREAM, id, second, library, call, true, bytes);
    return outcome(result ? result : CALL(guest, LIBRARY_STATUS, library_status, id));
}

static inline CUresult synchronize(void)
{
    return CALL(guest, STREAM_SYNCHRONIZE, stream_synchronize, STREAM);
}

/* The software device names the address at which it faults. */
static inline void assert_led_nowhere(void)
{
    assert_int_equal(synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    struct bytes explanation = read_bytes(&guest->reply);
    assert_true(explanation.data && memmem(explanation.data, explanation.size, "0x4000", 6));
}

static inline int stop(void **state)
{
    (void)state;
    buffer_free(&joined);
    raw_guest_stop(guest);
    return 0;
}
