#include "described_seeds.h"

#include <stdio.h>

#include "channel/channel.h"
#include "generated/messages.h"
#include "host/worker/libraries/library.h"
#include "script.h"

#define ARENA (UINT64_C(32) << 40)
#define WINDOW (UINT64_C(33) << 40)
#define WINDOW_SIZE (4 * GIB)

enum {
    CONTEXT,
    STREAM,
    FIRST_OBJECT,
    CALLS_PER_SEED = 12, /* few, so that a change is likely to hit any one of them */
};

/* Generated, in the order of the libraries. */
extern const union example *const *const library_examples[];

struct seed {
    struct buffer script;
    uint32_t library, next_id;
    const struct described_library *description;
    const struct described_parameter *straying; /* has only its first byte in the window */
};

static void put_written(struct seed *seed, const struct writer *writer)
{
    struct buffer whole = {0};
    put_bytes(&whole, writer->head, writer->size);
    put_bytes(&whole, writer->tail.data, writer->tail.size);
    put_message(&seed->script, (struct input){whole.data, whole.size});
    buffer_free(&whole);
}

#define PUT(seed, NUMBER, name, ...)                                             \
    do {                                                                         \
        struct writer writer;                                                    \
        write_header(&writer, MESSAGE_##NUMBER, 0);                              \
        encode_##name##_request(&writer, &(struct name##_request){__VA_ARGS__}); \
        put_written(seed, &writer);                                              \
    } while (0)

static void begin(struct seed *seed)
{
    const struct described_library *description = seed->description;
    seed->script = (struct buffer){0};
    seed->next_id = FIRST_OBJECT;
    put_message(&seed->script, (struct input){(uint8_t[]){CHANNEL_PRIVATE_ARENA}, 1});
    PUT(seed, HELLO, hello, {PROTOCOL_VERSION, PROTOCOL_VERSION}, 0, 0);
    PUT(seed, CLAIM_ADDRESSES, claim_addresses, ARENA, WINDOW, WINDOW_SIZE);
    PUT(seed, CONTEXT_OPEN, context_open, CONTEXT, STREAM, 0);
    PUT(seed, MEMORY_ALLOCATE, memory_allocate, CONTEXT, 2 * MIB);
    struct library_open_request open = {CONTEXT, "", description->version, description->digest};
    snprintf(open.name, sizeof open.name, "%s", description->name);
    struct writer writer;
    write_header(&writer, MESSAGE_LIBRARY_OPEN, 0);
    encode_library_open_request(&writer, &open);
    put_written(seed, &writer);
}

static void fill_words(const struct seed *seed, uint32_t number, bool device_scalars,
                       uint64_t *words)
{
    const struct described_call *call = &seed->description->calls[number];
    for (unsigned i = 0; i < call->parameter_count; i++) {
        enum role role = role_in_call(&parameters_of(call)[i], device_scalars);
        uint64_t example = library_examples[seed->library][number][i].word;
        words[i] = role == ROLE_VALUE ? example : role == ROLE_DEVICE ? WINDOW : role == ROLE_HOST;
        if (role == ROLE_DEVICE && &parameters_of(call)[i] == seed->straying)
            words[i] = WINDOW + WINDOW_SIZE - 1;
    }
}

static void put_arguments(const struct seed *seed, uint32_t number, bool device_scalars,
                          struct buffer *bytes)
{
    const struct described_call *call = &seed->description->calls[number];
    uint64_t words[MOST_ARGUMENTS];
    struct span spans[MOST_ARGUMENTS];
    fill_words(seed, number, device_scalars, words);
    put_bytes(bytes, words, call->parameter_count * sizeof *words);
    seed->description->measurers[call->host_measurer](words, spans);
    for (unsigned i = 0; i < call->parameter_count; i++) {
        const struct described_parameter *parameter = &parameters_of(call)[i];
        if (role_in_call(parameter, device_scalars) != ROLE_HOST || !parameter->is_read)
            continue;
        const uint8_t *example = (const uint8_t *)library_examples[seed->library][number][i].word;
        for (uint64_t at = 0, size = parameter_size(parameter, spans[i]); at < size; at++)
            put_number(bytes, example ? example[at] : 0, 1);
    }
}

static uint32_t put_second(struct seed *seed, uint32_t number, uint32_t object);

static void put_job(struct seed *seed, uint32_t number, uint32_t object)
{
    uint32_t second = put_second(seed, number, object);
    struct buffer bytes = {0};
    put_arguments(seed, number, false, &bytes);
    PUT(seed, LIBRARY_JOB, library_job, CONTEXT, seed->library, number, object, second,
        {bytes.data, bytes.size});
    buffer_free(&bytes);
}

static void put_queued(struct seed *seed, uint32_t number, uint32_t object,
                       struct settings settings)
{
    const struct described_object *kind = object_kind_of(&seed->description->calls[number]);
    uint32_t second = put_second(seed, number, object);
    if (call_has_role(&seed->description->calls[number], ROLE_RESULT) ||
        (seed->straying && seed->straying->role == ROLE_SCALAR))
        settings.words[kind->scalars_word] = 1;
    struct buffer bytes = {0};
    put_bytes(&bytes, &settings, settings_size(kind));
    put_arguments(seed, number, scalars_are_on_device(kind, &settings), &bytes);
    const struct bytes arguments = {bytes.data, bytes.size};
    if (kind->is_ordered)
        PUT(seed, LIBRARY_CALL_IN_ORDER, library_call_in_order, STREAM, object, second,
            seed->library, number, true, arguments);
    else
        PUT(seed, LIBRARY_CALL, library_call, STREAM, object, second, seed->library, number, true,
            arguments);
    PUT(seed, LIBRARY_STATUS, library_status, object);
    buffer_free(&bytes);
}

/* The first call of this kind that makes such an object, or that names one. */
static uint32_t first_call(const struct seed *seed, const struct described_object *kind,
                           enum call_kind wanted, enum role role)
{
    for (uint32_t number = 0;; number++) {
        REQUIRE(number < seed->description->call_count);
        const struct described_call *call = &seed->description->calls[number];
        if (object_kind_of(call) == kind && call->kind == wanted && call_has_role(call, role))
            return number;
    }
}

/* Makes the call's second object, if it has one. */
static uint32_t put_second(struct seed *seed, uint32_t number, uint32_t object)
{
    const struct described_object *kind = second_kind_of(&seed->description->calls[number]);
    if (!kind)
        return object;
    uint32_t second = seed->next_id++;
    put_job(seed, first_call(seed, kind, CALL_JOB, ROLE_NEW), second);
    return second;
}

/* A setting travels with a queued call. */
static void put_setting(struct seed *seed, uint32_t number, uint32_t object)
{
    const struct described_call *call = &seed->description->calls[number];
    struct settings settings = {.given = UINT64_C(1) << call->setting};
    uint64_t words[MOST_ARGUMENTS];
    fill_words(seed, number, false, words);
    memcpy(&settings.words[call->first_word], &words[1],
           (call->parameter_count - 1) * sizeof *words);
    put_queued(seed, first_call(seed, object_kind_of(call), CALL_QUEUED, ROLE_OBJECT), object,
               settings);
}

static void put_call(struct seed *seed, uint32_t number, uint32_t object)
{
    const struct described_call *call = &seed->description->calls[number];
    if (call->kind == CALL_JOB)
        put_job(seed, number, object);
    else if (call->kind == CALL_QUEUED)
        put_queued(seed, number, object, (struct settings){0});
    else if (call->kind == CALL_SETTING)
        put_setting(seed, number, object);
    else
        PUT(seed, LIBRARY_DESTROY, library_destroy, object);
}

/* One pointer at a time, as the first that is refused hides the others. */
static void put_straying_calls(struct seed *seed, uint32_t number, uint32_t object)
{
    const struct described_call *call = &seed->description->calls[number];
    for (unsigned i = 0; i < call->parameter_count; i++) {
        seed->straying = &parameters_of(call)[i];
        if (role_in_call(seed->straying, true) == ROLE_DEVICE)
            put_call(seed, number, object);
    }
    seed->straying = NULL;
}

static void build(void (*put)(struct seed *seed, uint32_t number, uint32_t object),
                  void (*take)(struct buffer *script))
{
    for (struct seed seed = {0}; libraries[seed.library]; seed.library++) {
        seed.description = libraries[seed.library]->description;
        for (uint32_t number = 0; number < seed.description->call_count;) {
            begin(&seed);
            do {
                const struct described_call *call = &seed.description->calls[number];
                uint32_t object = seed.next_id++;
                if (call_has_role(call, ROLE_OBJECT))
                    put_job(&seed, first_call(&seed, object_kind_of(call), CALL_JOB, ROLE_NEW),
                            object);
                put(&seed, number++, object);
            } while (number % CALLS_PER_SEED && number < seed.description->call_count);
            take(&seed.script);
        }
    }
}

void build_described_seeds(void (*take)(struct buffer *script))
{
    build(put_call, take);
}

void build_straying_scripts(void (*take)(struct buffer *script))
{
    build(put_straying_calls, take);
}
