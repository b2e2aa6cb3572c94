/*
 * Turns a described call's bytes into arguments that are safe to hand to a library. Each host
 * pointer leads to a buffer of the size that the description gives, and each device pointer to the
 * guest's own memory or to none. They point into themselves, so they stay in place until they are
 * freed.
 */
#pragma once

#include "base/buffer.h"
#include "host/worker/core/call.h"
#include "host/worker/libraries/library.h"

/* No processor or GPU can map anything within SPAN_LIMIT of this. */
#define NOWHERE (UINT64_C(1) << 62)

struct arguments {
    const struct described_library *library;
    const struct described_call *call;
    bool device_scalars;
    uint64_t words[MOST_ARGUMENTS];
    struct span spans[MOST_ARGUMENTS];
    uint64_t allocated; /* a bit for each word that came from malloc */
    size_t host_size;
    uint64_t made; /* the handle that the library gives to a new object */
    /* Libraries load a complex number as one aligned vector. */
    _Alignas(16) uint8_t scalars[MOST_SCALARS][LARGEST_SCALAR];
};

/* Reads them all, and leaves the object and the stream at 0. Free them even if this fails. */
CUresult arguments_decode(struct arguments *arguments, struct call *call, struct routine routine,
                          bool device_scalars, struct reader *reader);

/* Those of a setting, which need no freeing. */
CUresult arguments_of_setting(struct arguments *arguments, struct call *call,
                              struct routine setting, const struct settings *settings);

void arguments_give(struct arguments *arguments, uint64_t object, uint64_t second, CUstream stream);

/*
 * For the handler of a queued call, when only it knows an operand's span, as from a plan. Does what
 * the role "device" does, to NULL too. False if the span has no bounds, so the call must fail.
 */
bool operand_confine(uint64_t *address, struct span bytes);

/* Replaces the buffer's contents. False if memory has run out. */
bool arguments_take_outputs(const struct arguments *arguments, struct buffer *outputs);

void arguments_free(struct arguments *arguments);
