#include "step.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "streams.h"

enum {
    MOST_HOOKS = 16
};

static struct {
    const struct call *call;
    const struct policy *policy;
    char line[4096], topics[256];
    unsigned argument, culprit;
    bool dropped, lacks_sought, made;
    size_t scratch_used, action_count;
    struct {
        void (*action)(void *);
        void *data;
    } actions[32];
} step;

static uint64_t random_state;
static void (*beginnings[MOST_HOOKS])(void), (*endings[MOST_HOOKS])(void);

void random_seed(uint64_t seed)
{
    random_state = seed;
}

/* SplitMix64. */
uint64_t below(uint64_t limit)
{
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return limit ? (bits ^ bits >> 31) % limit : 0;
}

bool one_in(uint64_t odds)
{
    return below(odds) == 0;
}

void own_call_failed(int status, const char *call)
{
    printf("%s\nrandom_calls: %s gave %d\n", step.line, call, status);
    exit(1);
}

unsigned wrong(unsigned ways)
{
    if (step.argument != step.culprit)
        return 0;
    unsigned way = below(ways + 1);
    if (way)
        step.culprit = 0;
    return way;
}

void already_wrong(void)
{
    step.culprit = 0;
}

static void append(const char *text)
{
    size_t used = strlen(step.line);
    snprintf(step.line + used, sizeof step.line - used, "%s", text);
}

void say(const char *format, ...)
{
    char word[512];
    va_list values;
    va_start(values, format);
    vsnprintf(word, sizeof word, format, values);
    va_end(values);
    size_t used = strlen(step.line);
    if (!used || !strchr("( ", step.line[used - 1]))
        append(" ");
    append(word);
}

void drop_step(void)
{
    step.dropped = true;
}

static bool is_sought(const char *name)
{
    return step.policy->sought && !strcmp(step.policy->sought, name);
}

void topic(const char *name)
{
    char listed[128];
    snprintf(listed, sizeof listed, ",%s,", name);
    if (is_sought(name))
        step.lacks_sought = false;
    else if (strstr(step.policy->avoided, listed))
        drop_step();
    size_t used = strlen(step.topics);
    snprintf(step.topics + used, sizeof step.topics - used, " #%s", name);
}

static void reckless_topic(const char *name)
{
    topic(name);
    already_wrong();
    if (!step.policy->reckless && !is_sought(name))
        drop_step();
}

void undefined(void)
{
    reckless_topic("undefined");
}

void crashes(void)
{
    char name[96];
    snprintf(name, sizeof name, "crash-%s", step.call->name);
    reckless_topic(name);
}

void *scratch(size_t size)
{
    static _Alignas(16) char memory[64 * KIB];
    void *piece = memory + step.scratch_used;
    step.scratch_used += align_up(size, 16);
    MUST(step.scratch_used > sizeof memory);
    return memset(piece, 0, size);
}

void on_success(void (*action)(void *data), void *data)
{
    MUST(step.action_count == COUNT_OF(step.actions));
    step.actions[step.action_count].action = action;
    step.actions[step.action_count++].data = data;
}

static void add_hook(void (**hooks)(void), void (*action)(void))
{
    size_t i = 0;
    while (hooks[i] && hooks[i] != action)
        MUST(++i == MOST_HOOKS);
    hooks[i] = action;
}

static void run_hooks(void (**hooks)(void))
{
    for (size_t i = 0; i < MOST_HOOKS && hooks[i]; i++)
        hooks[i]();
}

void at_sequence_start(void (*action)(void))
{
    add_hook(beginnings, action);
}

void sequence_start(void)
{
    run_hooks(beginnings);
}

void at_sequence_end(void (*action)(void))
{
    add_hook(endings, action);
}

void sequence_end(void)
{
    run_hooks(endings);
    memset(endings, 0, sizeof endings);
}

/* CUDA does not say which of two errors comes first, so a call has one cause to fail at most. */
void step_expect(unsigned argument_count)
{
    step.culprit = 1 + below(2 * argument_count);
    if (!context_is_usable() || any_capture())
        step.culprit = 0;
}

void step_argument(void)
{
    if (step.argument++)
        append(", ");
}

static void print_line(const char *ending)
{
    printf("%s%s", step.line, ending);
    fflush(stdout);
    step.line[0] = '\0';
}

/* The first half of the line goes out now, so that it shows which call crashed. */
bool step_begin(void)
{
    if (step.dropped || step.lacks_sought)
        return false;
    append(")");
    append(step.topics);
    print_line("");
    return step.made = true;
}

void step_end(int status)
{
    bool is_runtime = !strncmp(step.call->name, "cuda", 4);
    int remembered = is_runtime ? (int)cudaGetLastError() : status;
    bool agrees = remembered == status;

    /* The program's own calls must not offend a capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    /* A queued call's error may come with the next sync. */
    if (!status)
        status = streams_settle();
    say("= %d", status);
    if (!agrees)
        say("last-error:%d", remembered);
    for (size_t i = 0; i < step.action_count && !status; i++)
        step.actions[i].action(step.actions[i].data);
    contexts_report();
    streams_report();
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
    print_line("\n");
}

bool step_run(const struct call *call, unsigned number, const struct policy *policy, bool insist)
{
    memset(&step, 0, sizeof step);
    step.call = call;
    step.policy = policy;
    step.lacks_sought = insist;
    snprintf(step.line, sizeof step.line, "%u %s(", number, call->name);
    objects_start_step();
    buffers_start_step();
    streams_start_step();
    call->make();
    return step.made;
}
