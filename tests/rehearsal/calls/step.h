/*
 * One step of a sequence: its arguments are drawn, the call is made, and one line tells of both.
 *
 *   17 cuMemsetD8Async(device3+16, 255, 40, stream2) #topic = 0 device3:9c1f04e2 ~model
 *
 * No address is printed. What follows a ~ depends on the model of the device.
 */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "base/util.h"
#include "in_order.h"

enum weight {
    RARE = 1,
    USUAL = 4,
    OFTEN = 16
};

struct call {
    const char *name, *family;
    enum weight weight;
    void (*make)(void);
};

void call_add(const struct call *call);

/* A row of a family's table. Drawing an argument must change nothing: the step may be dropped. */
#define CALL(weight, function, ...) ROW(__COUNTER__, weight, function, MAKE(function, __VA_ARGS__))
#define BARE_CALL(weight, function) \
    ROW(__COUNTER__, weight, function, step_expect(1); if (step_begin()) step_end(function()))

#define MAKE(function, ...)                    \
    step_expect(COUNT_ARGUMENTS(__VA_ARGS__)); \
    JOIN(DRAW_, COUNT_ARGUMENTS(__VA_ARGS__))(function, (), __VA_ARGS__)

#define ROW(number, weight, function, ...)                                          \
    static void JOIN(make_, number)(void)                                           \
    {                                                                               \
        __VA_ARGS__;                                                                \
    }                                                                               \
    __attribute__((constructor)) static void JOIN(add_, number)(void)               \
    {                                                                               \
        call_add(&(struct call){#function, __FILE__, weight, JOIN(make_, number)}); \
    }                                                                               \
    struct call

/* Which steps to make. A topic names a kind of input, so that a run can avoid it or seek it. */
struct policy {
    const char *avoided; /* topics, each between commas */
    const char *sought;  /* the one topic that is let in whatever else is said; may be NULL */
    bool reckless;       /* allows what NVIDIA's libraries leave undefined, or crash on */
};

/* False if the step was dropped. One that insists is dropped unless it has the sought topic. */
bool step_run(const struct call *call, unsigned number, const struct policy *policy, bool insist);

void step_expect(unsigned argument_count);
void step_argument(void);
bool step_begin(void);
void step_end(int status);

/* The rest is for the functions that draw arguments. */

void random_seed(uint64_t seed);
uint64_t below(uint64_t limit);
bool one_in(uint64_t odds);

/* 0 for a good argument, or which way to go wrong, from 1. No step goes wrong twice. */
unsigned wrong(unsigned ways);

/* Tells the step that it has a cause to fail already. */
void already_wrong(void);

/* Adds a word to the step's line. */
PRINTF_LIKE(1) void say(const char *format, ...);

void drop_step(void);
void topic(const char *name);

/* CUDA leaves this input undefined, or NVIDIA's libraries crash on it. vgpu must refuse it. */
void undefined(void);
void crashes(void);

/* Zeroed memory that lasts until the step ends. */
void *scratch(size_t size);

/* Runs once the call has succeeded and its work is done, in the order of asking. */
void on_success(void (*action)(void *data), void *data);

/* Runs before every sequence. */
void at_sequence_start(void (*action)(void));
void sequence_start(void);

/* Runs when the sequence ends, once however often it is asked for. */
void at_sequence_end(void (*action)(void));
void sequence_end(void);

/* For the program's own calls, which must succeed. */
#define MUST(call) must(call, #call)
_Noreturn void own_call_failed(int status, const char *call);

static inline void must(int status, const char *call)
{
    if (status)
        own_call_failed(status, call);
}
