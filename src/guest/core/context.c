#include "guest/core/context.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/session.h"

static struct context *opened; /* every one that has ever been open */
static uint64_t openings;
static struct list watchers = {&watchers, &watchers};

/* A context on a thread's stack, whose top is the thread's current context. */
struct frame {
    struct context *context;
    struct frame *below;
};

/* The lowest frame takes no memory, so that setting a context cannot fail. */
static _Thread_local struct frame bottom, *top;
static pthread_key_t thread_exit;

struct context *context_top(void)
{
    return top ? top->context : NULL;
}

void context_pop(void)
{
    struct frame *frame = top;
    top = frame->below;
    frame->context->frames--;
    if (frame != &bottom)
        free(frame);
}

static void empty_stack(void *unused)
{
    (void)unused;
    while (top)
        context_pop();
}

bool context_push(struct context *context)
{
    struct frame *frame = top ? malloc(sizeof *frame) : &bottom;
    if (!frame)
        return false;
    static bool has_key;
    has_key = has_key || pthread_key_create(&thread_exit, empty_stack) == 0;
    if (has_key)
        pthread_setspecific(thread_exit, &bottom);
    *frame = (struct frame){context, top};
    top = frame;
    context->frames++;
    return true;
}

void context_set_top(struct context *context)
{
    if (top && context) {
        top->context->frames--;
        top->context = context;
        context->frames++;
    } else if (top) {
        context_pop();
    } else if (context) {
        context_push(context);
    }
}

CUresult context_current(struct context **context)
{
    *context = context_top();
    if (!*context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->opening ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    if (!handle)
        return context_current(context);
    *context = object_find(handle, HANDLE_CONTEXT);
    return *context && (*context)->opening ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult context_drain(struct context *context)
{
    uint64_t submitted = context->submitted;
    if (!context->opening ||
        (submitted <= context->settled && shortcut_is_on(SHORTCUT_LOCAL_ANSWERS)))
        return CUDA_SUCCESS;
    struct ticket ticket;
    start_context_synchronize(&ticket, &(struct context_synchronize_request){context->object.id});
    CUresult status = call_finish_holding(&ticket, &context->object);
    if (status == CUDA_SUCCESS)
        context->settled = max_u64(context->settled, submitted);
    return status;
}

CUresult contexts_drain_all(void)
{
    CUresult status = CUDA_SUCCESS;
    for (struct context *each = opened; each && status == CUDA_SUCCESS; each = each->next)
        status = context_drain(each);
    return status;
}

void context_mark_open(struct context *context, struct stream *legacy)
{
    if (!context->legacy_stream) {
        context->next = opened;
        opened = context;
    }
    context->legacy_stream = legacy;
    context->opening = ++openings;
}

void contexts_watch(struct context_watcher *watcher)
{
    if (!watcher->link.next)
        list_append(&watchers, &watcher->link);
}

void context_tell_watchers(const struct context *context, enum closing_step step)
{
    FOR_EACH (struct context_watcher, watcher, &watchers)
        if (watcher->at[step])
            watcher->at[step](context);
}
