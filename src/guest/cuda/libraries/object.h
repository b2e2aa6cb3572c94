/* The objects of described libraries. What the program sets in one stays here, until a call needs
 * it. */
#pragma once

#include "guest/core/handles.h"
#include "guest/extension.h"
#include "protocol/description.h"

struct library_object {
    struct object object;
    const struct described_object *kind;
    CUstream stream;
    struct settings settings;
    uint64_t doubtful_settings; /* while there are any, so is each call */
    uint64_t result_slots;      /* on the device, allocated on first need */
    unsigned results_taken;
};

/* Where a call is made, and the objects that it names, either of which may be NULL. */
struct place {
    struct context *context;
    struct library_object *object, *second;
};

/* NULL unless the call names a live one of a type that it takes. */
struct library_object *library_object_of(const struct forwarded *request);

/* Gives NULL if the call has no second object. */
CUresult library_second_of(const struct forwarded *request, struct library_object **second);

/* Gives a new object the kind that this call makes, and its initial settings. */
void library_object_begin(struct library_object *object, const struct forwarded *request);

void library_object_set(struct library_object *object, const struct forwarded *request);

/* Fills in the words after the first, with what the setting was last given. */
void library_object_recall(const struct library_object *object, const struct forwarded *request);

/* Its settings as the worker takes them. Registered memory may have to be mapped for that. */
CUresult library_object_encode(const struct library_object *object,
                               const struct described_library *library, struct settings *settings);
