/* Each device's primary context. It owns streams, events, modules, graphs and pinned memory. */
#pragma once

#include "base/list.h"
#include "softgpu/driver/core/device.h"
#include "softgpu/driver/core/driver.h"
#include "softgpu/driver/core/handle.h"

struct context {
    struct device *device;
    unsigned retains;
    bool active, closing;
    bool has_printed; /* a kernel that can print has been launched */
    size_t limits[CU_LIMIT_MAX];

    struct list busy_streams; /* destroyed ones too, until their work is done */
    struct list unfollowed;   /* blocking streams with work that the legacy one does not wait for */
    struct list captures;
    struct stream *legacy;
    uint64_t commands_queued;
    uint64_t backlog; /* the bytes of the commands that are not yet done */
    uint64_t captures_begun;

    pthread_mutex_t calling_host; /* held around a host function, and never with the lock */

    CUresult fault;
    atomic_bool stopped; /* tells running work that there is a fault */
};

/* It is all zeros until it is first retained. */
struct context *context_of(const struct device *device);

/* The calling thread's context. Fails with its fault, if it has one. */
CUresult context_current(struct context **context);

/* Finds an object of the calling thread's context. */
CUresult context_object(const struct handle_kind *kind, const void *handle, void **object);

/* Takes the lock, and closes a handle of the calling thread's context. */
CUresult context_destroy_object(const struct handle_kind *kind, const void *handle);

/* Logs the first fault and fails all work with it. For running work, which has no lock. */
void context_fault(struct context *context, CUresult fault, const struct error *error);

/* Fails all work with the fault, and logs nothing. */
void context_stop(struct context *context, CUresult fault);

/* After a call that has succeeded, writes out what this thread's kernels printed. Returns result.
 */
CUresult context_flush_console(CUresult result);
