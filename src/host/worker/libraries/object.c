#include "host/worker/libraries/object.h"

#include <stdlib.h>

#include "host/worker/accounting/library_ram.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/release.h"
#include "host/worker/cuda/memory/guest_memory.h"
#include "host/worker/cuda/streams/stream.h"
#include "host/worker/libraries/arguments.h"

static void run_destructor(void *released)
{
    struct library_object *object = released;
    routine_run(object->destructor, &object->handle);
    overhead_withdraw(object->object.context->device, 0);
    library_ram_update();
}

static void destroy(struct object *object)
{
    if (((struct library_object *)object)->destructor.call)
        release_later(object->context, run_destructor, free, object);
    else
        free(object);
}

static struct routine destructor_for(struct routine maker)
{
    const struct described_call *calls = maker.library->description->calls;
    return (struct routine){maker.library, &calls[object_kind_of(maker.call)->destroy]};
}

CUresult library_object_admit(struct call *call, struct routine maker, uint64_t handle)
{
    CUresult status = library_ram_admit(call, maker.library->description->title);
    if (status == CUDA_SUCCESS)
        status = overhead_admit(call, call->context->device, 0);
    if (status != CUDA_SUCCESS) {
        routine_run(destructor_for(maker), &handle);
        library_ram_update();
    }
    return status;
}

CUresult library_object_adopt(struct call *call, uint32_t id, struct routine maker, uint64_t handle)
{
    struct library_object *object = malloc(sizeof *object);
    if (!object) {
        routine_run(destructor_for(maker), &handle);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *object = (struct library_object){.kind = object_kind_of(maker.call),
                                      .destructor = destructor_for(maker),
                                      .handle = handle,
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return handle_bind_late(&object->object,
                            (struct object){HANDLE_LIBRARY_OBJECT, id, call->context, destroy});
}

struct library_object *library_object_for(const struct call *call, uint32_t id,
                                          const struct described_object *kind)
{
    if (!handle_is(id, HANDLE_LIBRARY_OBJECT))
        return NULL;
    struct library_object *object = handle_get(id);
    bool fits = object->object.context == call->context && object_serves_as(object->kind, kind);
    return fits ? object : NULL;
}

bool library_second_for(const struct call *call, uint32_t first, uint32_t second,
                        const struct described_call *described, struct library_object **found)
{
    *found = NULL;
    if (first == second)
        return !described->to_second ||
               parameters_of(described)[parameter_with_role(described, ROLE_SECOND)].is_optional;
    *found = library_object_for(call, second, second_kind_of(described));
    return *found;
}

/* By their addresses, so that no two calls can wait for each other. */
void library_objects_lock(struct named_objects named)
{
    bool is_swapped = (uintptr_t)named.second < (uintptr_t)named.first;
    struct library_object *low = is_swapped ? named.second : named.first;
    struct library_object *high = is_swapped ? named.first : named.second;
    if (low)
        pthread_mutex_lock(&low->lock);
    if (high)
        pthread_mutex_lock(&high->lock);
}

void library_objects_unlock(struct named_objects named)
{
    if (named.first)
        pthread_mutex_unlock(&named.first->lock);
    if (named.second)
        pthread_mutex_unlock(&named.second->lock);
}

/*
 * One that was never given is left alone, as an old library may lack it. One that this call goes
 * without gets its initial value, unless an earlier one has cleared it.
 */
static uint64_t settings_to_apply(struct library_object *object, const struct described_call *each,
                                  uint64_t given)
{
    uint64_t always = 0, cleared = 0;
    for (unsigned i = 0; i < object->kind->setting_count; i++) {
        cleared |= each[i].clears;
        if (parameters_of(&each[i])[1].role == ROLE_STREAM ||
            each[i].first_word == object->kind->scalars_word)
            always |= UINT64_C(1) << i;
    }
    object->ever_given |= given;
    return always | given | (object->ever_given & ~cleared);
}

CUresult library_object_configure(struct library_object *object, struct call *call, CUstream stream,
                                  const struct settings *settings, int32_t *status)
{
    size_t size = settings_size(object->kind);
    *status = 0;
    if (stream == object->stream && object->removals == guest_memory_removals() &&
        !memcmp(settings, &object->settings, size))
        return CUDA_SUCCESS;
    const struct library *library = object->destructor.library;
    const struct described_call *each = &library->description->calls[object->kind->first_setting];
    uint64_t wanted = settings_to_apply(object, each, settings->given);
    object->stream = NULL;
    for (unsigned i = 0; i < object->kind->setting_count && !*status; i++) {
        if (!(wanted >> i & 1))
            continue;
        if (call_lacks(library->description, &each[i], library->missing))
            return CUDA_ERROR_NOT_SUPPORTED;
        struct routine setting = {library, &each[i]};
        struct arguments arguments;
        CUresult checked = arguments_of_setting(&arguments, call, setting, settings);
        if (checked != CUDA_SUCCESS)
            return checked;
        arguments_give(&arguments, object->handle, 0, stream);
        *status = routine_run(setting, arguments.words);
    }
    object->stream = *status ? NULL : stream;
    object->removals = guest_memory_removals();
    memcpy(&object->settings, settings, size);
    return CUDA_SUCCESS;
}

CUresult library_find_fault(const struct call *call)
{
    CUresult health = streams_health(call->context);
    return status_is_fatal(health) ? health : CUDA_SUCCESS;
}
