/* What a described library has made for the guest. Dispatcher only, but for the locks. */
#pragma once

#include <pthread.h>

#include "host/worker/core/call.h"
#include "host/worker/core/handles.h"
#include "host/worker/libraries/library.h"

struct library_object {
    struct object object;
    const struct described_object *kind;
    struct routine
        destructor;  /* with no call, once something else has taken the handle to destroy */
    uint64_t handle; /* the library's own */
    pthread_mutex_t lock;

    CUstream stream; /* NULL until the library has the settings */
    struct settings settings;
    uint64_t ever_given;
    uint64_t removals; /* of the guest's memory, when the settings' pointers were checked */
};

/* Those of one call. Either may be NULL. */
struct named_objects {
    struct library_object *first, *second;
};

/*
 * Around each use of their handles, which no two threads may use at once. Even a program with one
 * thread needs it, as its job may run while its earlier calls are let out of the backlog.
 */
void library_objects_lock(struct named_objects named);
void library_objects_unlock(struct named_objects named);

static inline uint64_t library_handle_of(const struct library_object *object)
{
    return object ? object->handle : 0;
}

/* In the job that made it: charges what the library has taken, or destroys the handle. */
CUresult library_object_admit(struct call *call, struct routine maker, uint64_t handle);

/* Takes over the handle, and destroys it if that fails. */
CUresult library_object_adopt(struct call *call, uint32_t id, struct routine maker,
                              uint64_t handle);

/* NULL unless the id names one that the call takes, in the context that is entered. */
struct library_object *library_object_for(const struct call *call, uint32_t id,
                                          const struct described_object *kind);

/* Gives a call's second object, or NULL. False if the ids do not fit it. */
bool library_second_for(const struct call *call, uint32_t first, uint32_t second,
                        const struct described_call *described, struct library_object **found);

/* Brings the library's object to these settings. The status is the library's, if it refuses one. */
CUresult library_object_configure(struct library_object *object, struct call *call, CUstream stream,
                                  const struct settings *settings, int32_t *status);

/* For a library's failure, behind which it may hide a faulted context. Otherwise success. */
CUresult library_find_fault(const struct call *call);
