/* User objects, and the holdings by which graphs keep them. */
#include <limits.h>
#include <stdatomic.h>

#include "base/thread.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/graphs/graph.h"
#include "guest/cuda/graphs/holdings.h"
#include "guest/descriptor.h"

#define USER_OBJECT_TAG DESCRIPTOR_TAG('c', 'u', 1)

struct user_object {
    uint64_t tag;
    CUhostFn destructor;
    void *argument;
    uint64_t programs_references;
    _Atomic uint64_t references; /* those, and every holding's */
};

struct holding {
    struct user_object *object;
    uint64_t count;
};

static void *destruct(void *argument)
{
    struct user_object object = *(struct user_object *)argument;
    descriptor_free(argument);
    entry_forbid_this_thread();
    object.destructor(object.argument);
    return NULL;
}

/* As in CUDA, a destructor runs on another thread. Without one, it never does. */
static void release(struct user_object *object, uint64_t count)
{
    if (atomic_fetch_sub(&object->references, count) == count)
        thread_start("vgpu-destructor", destruct, object);
}

static size_t count_of(const struct holdings *holdings)
{
    return holdings->each.size / sizeof(struct holding);
}

static struct holding *holding_at(const struct holdings *holdings, size_t place)
{
    return (struct holding *)holdings->each.data + place;
}

static struct holding *holding_of(const struct holdings *holdings, const struct user_object *object)
{
    for (size_t i = 0; i < count_of(holdings); i++)
        if (holding_at(holdings, i)->object == object)
            return holding_at(holdings, i);
    return NULL;
}

static bool hold(struct holdings *holdings, struct user_object *object, uint64_t count)
{
    struct holding *holding = holding_of(holdings, object);
    if (holding)
        holding->count += count;
    else if (!buffer_append(&holdings->each, &(struct holding){object, count}, sizeof *holding))
        return false;
    object->references += count;
    return true;
}

bool holdings_share(struct holdings *holdings, const struct holdings *others)
{
    bool fits = true;
    for (size_t i = 0; i < count_of(others) && fits; i++)
        fits = hold(holdings, holding_at(others, i)->object, 1);
    return fits;
}

void holdings_note_launch(struct holdings *holdings, CUstream stream)
{
    if (!holdings->launched)
        api_cuEventCreate(&holdings->launched, CU_EVENT_DISABLE_TIMING);
    holdings->may_be_in_use = api_cuEventRecord(holdings->launched, stream) != CUDA_SUCCESS;
}

void holdings_drop(struct holdings *holdings)
{
    for (size_t i = 0; i < count_of(holdings); i++)
        release(holding_at(holdings, i)->object, holding_at(holdings, i)->count);
    buffer_free(&holdings->each);
}

static void drop_and_free(void *holdings)
{
    holdings_drop(holdings);
    free(holdings);
}

/* In a stream of its own, so that it holds up none of the program's. */
static bool drop_after_launch(const struct holdings *holdings)
{
    CUstream stream;
    if (api_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return false;
    struct holdings *copy = malloc(sizeof *copy);
    if (copy)
        *copy = *holdings;
    bool is_queued = copy && api_cuStreamWaitEvent(stream, holdings->launched, 0) == CUDA_SUCCESS &&
                     api_cuLaunchHostFunc(stream, drop_and_free, copy) == CUDA_SUCCESS;
    if (!is_queued)
        free(copy);
    api_cuStreamDestroy_v2(stream);
    return is_queued;
}

void holdings_retire(struct holdings *holdings)
{
    CUevent launched = holdings->launched;
    if (!launched && !holdings->may_be_in_use)
        holdings_drop(holdings);
    else if (holdings->may_be_in_use || !drop_after_launch(holdings))
        buffer_free(&holdings->each);
    if (launched)
        api_cuEventDestroy_v2(launched);
}

static bool is_count(unsigned count)
{
    return count && count <= INT_MAX;
}

CUresult query_cuUserObjectCreate(CUuserObject *handle, void *argument, CUhostFn destructor,
                                  unsigned count, unsigned flags)
{
    if (!handle || !destructor || !is_count(count) || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
        return CUDA_ERROR_INVALID_VALUE;
    struct user_object *object = descriptor_new(USER_OBJECT_TAG, sizeof *object);
    if (!object)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *object = (struct user_object){USER_OBJECT_TAG, destructor, argument, count, count};
    *handle = (CUuserObject)object;
    return CUDA_SUCCESS;
}

CUresult query_cuUserObjectRetain(CUuserObject handle, unsigned count)
{
    struct user_object *object = descriptor_of(handle, USER_OBJECT_TAG);
    if (!object || !is_count(count))
        return CUDA_ERROR_INVALID_VALUE;
    object->programs_references += count;
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult query_cuUserObjectRelease(CUuserObject handle, unsigned count)
{
    struct user_object *object = descriptor_of(handle, USER_OBJECT_TAG);
    if (!object || !is_count(count) || count > object->programs_references)
        return CUDA_ERROR_INVALID_VALUE;
    object->programs_references -= count;
    release(object, count);
    return CUDA_SUCCESS;
}

CUresult api_cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count,
                                     unsigned flags)
{
    struct graph *graph = object_find(graph_handle, HANDLE_GRAPH);
    struct user_object *object = descriptor_of(handle, USER_OBJECT_TAG);
    if (!graph || !object || !is_count(count) || flags & ~CU_GRAPH_USER_OBJECT_MOVE ||
        (flags && count > object->programs_references))
        return CUDA_ERROR_INVALID_VALUE;
    if (!hold(&graph->holdings, object, count))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return flags ? query_cuUserObjectRelease(handle, count) : CUDA_SUCCESS;
}

CUresult api_cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count)
{
    struct graph *graph = object_find(graph_handle, HANDLE_GRAPH);
    struct user_object *object = (struct user_object *)handle;
    struct holding *holding = graph ? holding_of(&graph->holdings, object) : NULL;
    if (!holding || !is_count(count) || count > holding->count)
        return CUDA_ERROR_INVALID_VALUE;
    holding->count -= count;
    if (!holding->count) {
        *holding = *holding_at(&graph->holdings, count_of(&graph->holdings) - 1);
        graph->holdings.each.size -= sizeof *holding;
    }
    release(object, count);
    return CUDA_SUCCESS;
}
