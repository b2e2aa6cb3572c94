/*
 * Gives a forked child its own copy of the host memory that its parent shares with the device. The
 * arena itself is never inherited. vfork, posix_spawn and system run none of this.
 */
#include <errno.h>
#include <pthread.h>

#include "guest/core/report.h"
#include "guest/cuda/pinned/arena.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/registered/fork_swaps.h"
#include "guest/cuda/registered/page_moves.h"
#include "guest/cuda/registered/remap.h"

/* Of pinned memory, for the child to put in place. */
static struct buffer copies;

/* Other libraries' handlers may follow, and wait for threads that call CUDA, so those go on. */
static void before_fork(void)
{
    struct error error;
    struct buffer moved = {0};
    moves_begin_fork();
    moves_lock();
    bool is_whole = pins_plan_copies(&copies, &error);
    FOR_EACH_MOVE (copy, &copies)
        arena_copy_out(copy->pages, copy->place, copy->size);
    is_whole &= remap_list_moved(&moved, &error);
    moves_unlock();
    is_whole &= swaps_prepare(&moved, &error);
    buffer_free(&moved);
    if (!is_whole)
        report("a forked child may lack pinned or registered memory, because %s.", error.text);
}

static void in_parent(void)
{
    int fork_errno = errno;
    swaps_finish_in_parent();
    moves_free(&copies);
    moves_let_in_forks();
    errno = fork_errno;
}

static void in_child(void)
{
    swaps_finish_in_child();
    FOR_EACH_MOVE (copy, &copies)
        move_into_place(copy);
    moves_free(&copies);
    remap_forget_all();
    pins_forget_all();
    moves_reset_locks();
}

/* Early, so that pinned memory is copied after the program's handlers, and is there for them. */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
