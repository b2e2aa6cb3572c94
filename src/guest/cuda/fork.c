/*
 * Gives a forked child its own copy of the host memory that its parent shares with the device. The
 * arena itself is never inherited. vfork, posix_spawn and system run none of this.
 */
#include <errno.h>
#include <pthread.h>

#include "guest/cuda/arena.h"
#include "guest/cuda/moves.h"
#include "guest/cuda/pin.h"
#include "guest/cuda/remap.h"
#include "guest/cuda/report.h"

static struct buffer copies;

/*
 * An edge may hold the stack or malloc's own data, which change until the fork itself, and which
 * the child uses before any handler runs. So edges are private meanwhile, and the kernel copies
 * them.
 */
static void before_fork(void)
{
    struct error error;
    moves_lock();
    bool is_whole = remap_withdraw_edges(&error);
    is_whole &= remap_plan_copies(&copies, &error);
    is_whole &= pins_plan_copies(&copies, &error);
    if (!is_whole)
        report("a forked child may lack pinned or registered memory, because %s.", error.text);
    FOR_EACH_MOVE (copy, &copies)
        arena_copy_out(copy->pages, copy->bytes, copy->size);
}

static void in_parent(void)
{
    int fork_errno = errno;
    struct error error;
    moves_free(&copies);
    bool is_shared_again = remap_restore_edges(&error);
    moves_unlock();
    if (!is_shared_again) {
        fail_context(&error, "after a fork, kernels no longer share its registered memory");
        calls_disconnect(error.text);
    }
    errno = fork_errno;
}

static void in_child(void)
{
    FOR_EACH_MOVE (copy, &copies)
        move_into_place(copy);
    moves_free(&copies);
    remap_forget_all();
    pins_forget_all();
    moves_reset_lock();
}

/* Early, so that the copy follows the program's own handlers, and is there for those in the child.
 */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
