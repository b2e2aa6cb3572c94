/*
 * The tables that src/generate makes of a library's description, and by which the guest and the
 * worker each encode and decode its calls. All of them are constant. Every program that is
 * started pays for each pointer in them, so a call's row has none.
 *
 * The arguments of a message are: the object's settings, if the call is queued and there are any;
 * one word for each parameter; and the bytes of each host input, in order. The word of a handle or
 * a stream is 0, and that of a host pointer says only whether it is given. The outputs are the
 * bytes of each host output, in order.
 */
#pragma once

#include <stddef.h>
#include <string.h>

#include "base/util.h"
#include "protocol/span.h"

enum {
    MOST_ARGUMENTS = 48,
    MOST_SETTING_WORDS = 15,
    MOST_SCALARS = 6,
    LARGEST_SCALAR = 64,
    LARGEST_RESULT = 16,
    MOST_HOST_FUNCTIONS = 4096,
    FUNCTION_NAME_SIZE = 80,
};

/* Of all of a call's host inputs and outputs together. */
#define MOST_HOST_BYTES MIB

enum role {
    ROLE_VALUE,
    ROLE_OBJECT,
    ROLE_SECOND, /* an object of another type, such as a plan beside a handle */
    ROLE_NEW,
    ROLE_STREAM,
    ROLE_DEVICE,
    ROLE_HOST,
    ROLE_SCALAR, /* on the host or the device, as the object is set */
    ROLE_RESULT, /* a scalar that the device computes */
};

struct described_parameter {
    char name[32];
    uint32_t element_size; /* 0 if its span gives it */
    uint8_t role;
    bool is_optional, is_read, is_written;
};

enum call_kind {
    CALL_QUEUED,
    CALL_JOB,
    CALL_DESTROY,
    CALL_SETTING,
};

/* Fills in the spans of some of a call's parameters. */
typedef void measure_function(const uint64_t *words, struct span *spans);

struct described_call {
    char name[FUNCTION_NAME_SIZE];
    uint32_t to_parameters, to_object, to_second; /* bytes from this row; see the functions below */
    /* In the library's measurers. The first reads values alone, the second host inputs too. */
    uint16_t host_measurer, device_measurer;
    uint8_t kind, parameter_count;
    bool is_cached, is_contextless;
    uint8_t use_count;
    uint16_t first_use; /* in the library's uses */

    /* A setting's place among its object's, and the set of those that it takes back. */
    uint8_t setting, first_word;
    uint32_t clears;
    uint32_t initial; /* what its first word is until it is given */
};

/* What a program has set in an object. The words are the parameters after the object itself. */
struct settings {
    uint64_t given;
    uint64_t words[MOST_SETTING_WORDS];
};

struct described_object {
    char type[FUNCTION_NAME_SIZE];
    char also[FUNCTION_NAME_SIZE]; /* the type of other objects that serve as this one, or empty */
    bool is_ordered, is_capturable;
    uint16_t destroy;
    uint16_t first_setting; /* among the calls, where they lie together in their order */
    uint8_t setting_count, word_count;
    int scalars_word; /* which is not 0 if scalars are on the device; -1 if there is none */
};

/* The library's own words for what vgpu may find wrong. Success is 0. */
struct described_statuses {
    int32_t invalid, unsupported, out_of_memory, bad_handle, not_started, failed, uncapturable;
};

struct described_library {
    const char *name, *title;
    uint32_t version;
    uint64_t digest; /* of all that both ends must agree on */
    struct described_statuses statuses;
    const struct described_call *calls;
    uint16_t call_count, function_count;
    const char (*functions)[FUNCTION_NAME_SIZE]; /* that the host's library should have */
    const uint16_t *uses;                        /* of those, by the calls */
    measure_function *const *measurers;
};

/* An argument from which tests can start. No product has these. */
union example {
    uint64_t word;
    double real;
};

static inline uint64_t word_of_real(double real)
{
    uint64_t word;
    memcpy(&word, &real, sizeof word);
    return word;
}

static inline double real_of_word(uint64_t word)
{
    double real;
    memcpy(&real, &word, sizeof real);
    return real;
}

static inline const struct described_parameter *parameters_of(const struct described_call *call)
{
    return (const void *)((const char *)call + call->to_parameters);
}

/* Of the object that it makes or names, or NULL. */
static inline const struct described_object *object_kind_of(const struct described_call *call)
{
    return call->to_object ? (const void *)((const char *)call + call->to_object) : NULL;
}

static inline const struct described_object *second_kind_of(const struct described_call *call)
{
    return call->to_second ? (const void *)((const char *)call + call->to_second) : NULL;
}

static inline size_t settings_size(const struct described_object *kind)
{
    return kind->setting_count ? offsetof(struct settings, words[kind->word_count]) : 0;
}

static inline bool scalars_are_on_device(const struct described_object *kind,
                                         const struct settings *settings)
{
    return kind && kind->scalars_word >= 0 && settings->words[kind->scalars_word];
}

static inline bool object_is_of_kind(const struct described_object *given,
                                     const struct described_object *wanted)
{
    return wanted && (given == wanted || !strcmp(given->type, wanted->type));
}

static inline bool object_serves_as(const struct described_object *given,
                                    const struct described_object *wanted)
{
    return object_is_of_kind(given, wanted) || (wanted && !strcmp(given->type, wanted->also));
}

/* The place of the first parameter with this role, or -1. */
static inline int parameter_with_role(const struct described_call *call, enum role role)
{
    for (int i = 0; i < call->parameter_count; i++)
        if (parameters_of(call)[i].role == role)
            return i;
    return -1;
}

static inline bool call_has_role(const struct described_call *call, enum role role)
{
    return parameter_with_role(call, role) >= 0;
}

/* Where a parameter's pointer leads in this call: to the host, to the device, or as it is. */
static inline enum role role_in_call(const struct described_parameter *parameter,
                                     bool device_scalars)
{
    if (parameter->role != ROLE_SCALAR && parameter->role != ROLE_RESULT)
        return parameter->role;
    return device_scalars ? ROLE_DEVICE : ROLE_HOST;
}

static inline struct span parameter_span(const struct described_parameter *parameter,
                                         struct span span)
{
    return parameter->element_size ? span_with_size(span, parameter->element_size) : span;
}

/* Of a host input or output, or a scalar. */
static inline uint64_t parameter_size(const struct described_parameter *parameter, struct span span)
{
    return span_in_bytes(parameter_span(parameter, span)).end;
}

/* Takes a library's title and the function's name. */
#define HOST_LACKS_FUNCTION "the host's %s has no %s. Install a newer one there."

/* The name of a function that the call needs and the host lacks, by a bit for each; or NULL. */
static inline const char *call_lacks(const struct described_library *library,
                                     const struct described_call *call, const uint8_t *missing)
{
    for (const uint16_t *use = library->uses + call->first_use;
         use < library->uses + call->first_use + call->use_count; use++)
        if (missing[*use / 8] >> *use % 8 & 1)
            return library->functions[*use];
    return NULL;
}
