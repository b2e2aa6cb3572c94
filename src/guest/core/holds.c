#include "guest/core/holds.h"

#include "guest/core/session.h"

static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static unsigned waiting;

/* A context is itself an object. */
static struct object *context_of(const struct object *object)
{
    return (struct object *)object->context;
}

void object_hold(struct object *object)
{
    for (; object; object = context_of(object))
        object->holds++;
}

void object_let_go(struct object *object)
{
    for (; object; object = context_of(object))
        object->holds--;
    if (waiting)
        pthread_cond_broadcast(&released);
}

CUresult call_finish_holding(struct ticket *ticket, struct object *object)
{
    object_hold(object);
    CUresult status = call_finish_unlocked(ticket);
    object_let_go(object);
    return status;
}

static void await_holders(const struct object *object)
{
    waiting++;
    while (object->holds)
        session_wait(&released);
    waiting--;
}

void object_withdraw(struct object *object)
{
    object_hide(object);
    object_hold(context_of(object));
    await_holders(object);
    object_let_go(context_of(object));
}

void objects_withdraw_all(struct context *context)
{
    const struct object *owner = (const struct object *)context;
    /* A holder may make another before it is done. */
    for (objects_hide_all(context); owner->holds; objects_hide_all(context))
        await_holders(owner);
}
