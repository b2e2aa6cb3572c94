#include "guest/cuda/pools/pool_frees.h"

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/order.h"

/* How many streams are looked at in vain. They take turns, so that none is left out for long. */
enum {
    FEW_STREAMS = 8
};

/* To the worker it is an event, recorded at the latest free. So it can outlive its stream. */
struct frees {
    struct object object;
    struct range key;
    struct list link;
    struct pool *pool;
    const void *stream;
    uint64_t latest;
    struct shelf shelf;
};

struct frees *frees_of(const struct pool *pool, const void *stream)
{
    if (!stream)
        return list_object(&pool->frees, pool->frees.next, offsetof(struct frees, link));
    struct range *key = range_map_at(&pool->frees_by_stream, (uintptr_t)stream);
    return key ? CONTAINER_OF(key, struct frees, key) : NULL;
}

static CUresult create(struct pool *pool, const struct stream *stream, struct frees **created)
{
    struct context *context = stream->object.context;
    struct frees *frees = object_create(HANDLE_EVENT, sizeof *frees, context);
    if (!frees)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = remote_event_create(&(struct event_create_request){
        context->object.id, frees->object.id, CU_EVENT_DISABLE_TIMING});
    if (status != CUDA_SUCCESS) {
        object_destroy(&frees->object);
        return status;
    }
    frees->pool = pool;
    frees->stream = stream->object.handle;
    frees->key = (struct range){.start = (uintptr_t)frees->stream, .size = 1};
    list_init(&frees->shelf.pieces);
    range_map_insert(&pool->frees_by_stream, &frees->key);
    list_append(&pool->frees, &frees->link);
    *created = frees;
    return CUDA_SUCCESS;
}

CUresult frees_add(struct piece *piece, struct stream *stream)
{
    struct frees *frees = frees_of(piece->pool, stream->object.handle);
    CUresult status = frees ? CUDA_SUCCESS : create(piece->pool, stream, &frees);
    /* Observable, so that a sync truly waits for whatever was still using the piece. */
    if (status == CUDA_SUCCESS)
        status = order_submit(stream->object.handle, WORK_OBSERVABLE, &stream);
    if (status == CUDA_SUCCESS)
        status = remote_event_record(
            &(struct event_record_request){stream->object.id, frees->object.id});
    if (status != CUDA_SUCCESS)
        return status;
    frees->latest = piece->place = stream->submitted;
    shelf_put(&frees->shelf, piece);
    return CUDA_SUCCESS;
}

static bool is_reached(const struct frees *frees, uint64_t place)
{
    const struct stream *stream = object_find(frees->stream, HANDLE_STREAM);
    return stream ? order_is_settled(stream, place) : place <= frees->object.context->settled;
}

/* Those up to this place are reached too. True if none is left, and the object is gone. */
static bool collect(struct frees *frees, uint64_t reached)
{
    struct piece *piece;
    while ((piece = shelf_first(&frees->shelf)) &&
           (piece->place <= reached || is_reached(frees, piece->place)))
        shelf_put(&frees->pool->idle, piece);
    if (frees->latest > reached && !is_reached(frees, frees->latest))
        return false;
    remote_event_destroy(&(struct event_destroy_request){frees->object.id});
    range_map_remove(&frees->pool->frees_by_stream, &frees->key);
    list_remove(&frees->link);
    object_destroy(&frees->object);
    return true;
}

/* Collects them if the worker says that they are reached. They may be gone in any case. */
static CUresult ask_worker(struct frees *frees, bool wait)
{
    const void *handle = frees->object.handle;
    uint64_t latest = frees->latest;
    struct ticket ticket;
    if (wait)
        start_event_synchronize(&ticket, &(struct event_synchronize_request){frees->object.id});
    else
        start_event_query(&ticket, &(struct event_query_request){frees->object.id});
    CUresult status = call_finish_holding(&ticket, &frees->object.context->object);
    frees = object_find(handle, HANDLE_EVENT);
    if (status == CUDA_SUCCESS && frees)
        collect(frees, latest);
    return status;
}

/* The one whose turn it is, which then goes to the back. NULL if there is none. */
static struct frees *take_turn(struct pool *pool)
{
    struct frees *frees = frees_of(pool, NULL);
    if (frees) {
        list_remove(&frees->link);
        list_append(&pool->frees, &frees->link);
    }
    return frees;
}

void frees_collect(struct pool *pool, const void *stream)
{
    struct frees *frees = frees_of(pool, stream), *first_in_vain = NULL;
    if (frees)
        collect(frees, 0);
    for (int in_vain = 0;
         in_vain < FEW_STREAMS && (frees = take_turn(pool)) && frees != first_in_vain;)
        if (!collect(frees, 0) && !in_vain++)
            first_in_vain = frees;
}

size_t frees_collect_all(struct pool *pool)
{
    size_t left = 0;
    for (struct list *link = pool->frees.next, *next; link != &pool->frees; link = next) {
        next = link->next;
        left += !collect(CONTAINER_OF(link, struct frees, link), 0);
    }
    return left;
}

void frees_ask_of_all(struct pool *pool)
{
    struct frees *frees;
    for (size_t left = frees_collect_all(pool); left && (frees = take_turn(pool)); left--)
        ask_worker(frees, false);
}

void frees_collect_context(struct pool *pool, const struct context *context)
{
    for (struct list *link = pool->frees.next, *next; link != &pool->frees; link = next) {
        next = link->next;
        struct frees *frees = CONTAINER_OF(link, struct frees, link);
        collect(frees, frees->object.context == context ? UINT64_MAX : 0);
    }
}

/* A sync of the stream must not be answered before the other stream has reached the free. */
static bool take_place(struct stream *stream)
{
    return order_submit(stream->object.handle, WORK_OBSERVABLE, &stream) == CUDA_SUCCESS &&
           remote_stream_mark(&(struct stream_mark_request){stream->object.id}) == CUDA_SUCCESS;
}

static struct piece *find_followed(const struct frees *frees, struct stream *stream, struct fit fit)
{
    struct piece *piece = frees ? shelf_find(&frees->shelf, fit.least, fit.most) : NULL;
    return piece && order_follows(stream, frees->stream, piece->place) && take_place(stream) ? piece
                                                                                             : NULL;
}

static struct piece *find_in_leaders(const struct pool *pool, struct stream *stream, struct fit fit)
{
    const void *legacy = stream->object.context->legacy_stream->object.handle;
    struct piece *piece = find_followed(frees_of(pool, legacy), stream, fit);
    for (size_t i = 0; i < COUNT_OF(stream->awaited) && stream->awaited[i].stream && !piece; i++)
        piece = find_followed(frees_of(pool, stream->awaited[i].stream), stream, fit);
    return piece;
}

static bool follows_dependencies(const struct pool *pool)
{
    return pool->attributes[CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES];
}

static bool is_opportunistic(const struct pool *pool)
{
    return pool->attributes[CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC];
}

static struct piece *find_in_a_few(struct pool *pool, struct stream *stream, struct fit fit)
{
    struct frees *frees, *first = NULL;
    for (int i = 0; i < FEW_STREAMS && (frees = take_turn(pool)) && frees != first; i++) {
        first = first ? first : frees;
        struct piece *piece = follows_dependencies(pool) ? find_followed(frees, stream, fit) : NULL;
        if (piece)
            return piece;
        if (is_opportunistic(pool) && shelf_find(&frees->shelf, fit.least, fit.most) &&
            ask_worker(frees, false) == CUDA_SUCCESS)
            return shelf_find(&pool->idle, fit.least, fit.most);
    }
    return NULL;
}

struct piece *frees_find(struct pool *pool, struct stream *stream, struct fit fit)
{
    const struct frees *own = frees_of(pool, stream->object.handle);
    struct piece *piece = own ? shelf_find(&own->shelf, fit.least, fit.most) : NULL;
    if (piece)
        return piece;
    frees_collect(pool, stream->object.handle);
    piece = shelf_find(&pool->idle, fit.least, fit.most);
    if (!piece && follows_dependencies(pool))
        piece = find_in_leaders(pool, stream, fit);
    return piece ? piece : find_in_a_few(pool, stream, fit);
}

static struct piece *find_with_new_dependency(struct pool *pool, struct stream *stream,
                                              uint64_t size)
{
    FOR_EACH (struct frees, frees, &pool->frees) {
        if (frees->object.context != stream->object.context)
            continue;
        struct piece *piece = shelf_find(&frees->shelf, size, UINT64_MAX);
        struct stream_wait_event_request wait = {stream->object.id, frees->object.id};
        if (piece && remote_stream_wait_event(&wait) == CUDA_SUCCESS && take_place(stream))
            return piece;
    }
    return NULL;
}

struct piece *frees_find_at_any_cost(struct pool *pool, struct stream *stream, uint64_t size)
{
    if (is_opportunistic(pool))
        frees_ask_of_all(pool);
    else
        frees_collect_all(pool);
    struct piece *piece = frees_find(pool, stream, (struct fit){size, UINT64_MAX});
    struct frees *own = frees_of(pool, stream->object.handle);
    if (!piece && own) {
        shelf_annex(&own->shelf, &pool->idle);
        piece = shelf_find(&own->shelf, size, UINT64_MAX);
    }
    if (!piece && pool->attributes[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES])
        piece = find_with_new_dependency(pool, stream, size);
    return piece;
}

CUresult frees_await(struct frees *frees)
{
    return ask_worker(frees, true);
}
