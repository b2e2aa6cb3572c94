#include "guest/cuda/registered/fork_swaps.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/core/call.h"
#include "guest/core/report.h"
#include "guest/cuda/pinned/arena.h"
#include "guest/cuda/registered/page_moves.h"
#include "guest/cuda/registered/thread_freeze.h"

struct swap {
    struct move copy, shared;
    bool is_filled;
    uint8_t *earlier; /* the copy's first bytes, where the program runs with it in place */
};

/* Not from malloc, whose pages may be among those swapped. */
static struct swap *swaps;
static size_t count;
static struct freeze *freeze;

#define FOR_EACH_SWAP(item) for (struct swap * (item) = swaps; (item) < swaps + count; (item)++)

static void *or_null(void *pages)
{
    return pages == MAP_FAILED ? NULL : pages;
}

/* The program may have unmapped it since it was listed. Only private memory takes this advice. */
static bool is_still_shared(const struct move *move)
{
    if (syscall(SYS_madvise, move->address, move->size, MADV_WIPEONFORK) < 0 && errno == EINVAL)
        return true;
    syscall(SYS_madvise, move->address, move->size, MADV_KEEPONFORK);
    return false;
}

/* While other threads run, the copies are only filled, and the child puts them in place. */
static void swap_out(bool is_frozen)
{
    FOR_EACH_SWAP (swap) {
        struct move *copy = &swap->copy;
        swap->is_filled = is_still_shared(copy);
        if (!swap->is_filled)
            continue;
        moves_copy((uintptr_t)copy->pages, copy->place, copy->size);
        if (swap->earlier)
            moves_copy((uintptr_t)swap->earlier, (uintptr_t)copy->pages, copy->size);
        copy->is_made = is_frozen && move_into_place(copy);
    }
}

/* Kernels have written to the shared pages meanwhile, so only changes go there. */
static void swap_back(void)
{
    FOR_EACH_SWAP (swap) {
        if (!swap->copy.is_made)
            continue;
        const uint8_t *bytes = (const uint8_t *)swap->copy.address;
        for (uint64_t i = 0; swap->earlier && swap->copy.protection && i < swap->copy.size; i++)
            if (bytes[i] != swap->earlier[i])
                ((volatile uint8_t *)swap->shared.pages)[i] = bytes[i];
        swap->copy.is_made = !move_into_place(&swap->shared);
    }
}

static void swap_out_alone(void *unused)
{
    (void)unused;
    swap_out(true);
}

static void swap_back_alone(void *unused)
{
    (void)unused;
    swap_back();
}

static bool has_copies_in_place(void)
{
    FOR_EACH_SWAP (swap)
        if (swap->copy.is_made)
            return true;
    return false;
}

static void free_swaps(void)
{
    FOR_EACH_SWAP (swap) {
        void *const all[] = {swap->copy.pages, swap->shared.pages, swap->earlier};
        for (size_t i = 0; i < sizeof all / sizeof *all; i++)
            if (all[i])
                munmap(all[i], swap->copy.size);
    }
    if (count)
        munmap(swaps, count * sizeof *swaps);
    count = 0;
    freeze = NULL;
}

static bool map_swaps(const struct buffer *moved)
{
    size_t wanted = moved->size / sizeof(struct move);
    swaps = or_null(moves_new_pages(wanted * sizeof *swaps));
    count = swaps ? wanted : 0;
    const struct move *move = (const struct move *)moved->data;
    bool ok = swaps;
    FOR_EACH_SWAP (swap) {
        swap->copy = swap->shared = *move;
        swap->copy.pages = or_null(moves_new_pages(move->size));
        swap->shared.pages = or_null(arena_map_again(move->place, move->size));
        ok = ok && swap->copy.pages && swap->shared.pages;
        move++;
    }
    return ok;
}

/* As under a debugger. A lone thread swaps at once, since no other can see the copies. */
static bool swap_untraced(struct error *error)
{
    struct stat threads;
    bool can_swap = stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 3;
    FOR_EACH_SWAP (swap)
        can_swap = can_swap && (swap->earlier = or_null(moves_new_pages(swap->copy.size)));
    if (can_swap && freeze_and_run(swap_out_alone, NULL, error))
        return true;
    swap_out(false);
    return false;
}

bool swaps_prepare(const struct buffer *moved, struct error *error)
{
    if (!moved->size)
        return true;
    if (!map_swaps(moved)) {
        free_swaps();
        return moves_lack_memory(error);
    }
    freeze = freeze_at_fork(swap_out, swap_back, error);
    return freeze || swap_untraced(error);
}

void swaps_finish_in_parent(void)
{
    struct error error;
    moves_lack_memory(&error);
    if (freeze && !freeze_finish(freeze, &error))
        report("a forked child may lack registered memory, because %s.", error.text);
    if (!freeze && has_copies_in_place())
        freeze_and_run(swap_back_alone, NULL, &error);
    bool is_shared_again = !has_copies_in_place();
    free_swaps();
    if (!is_shared_again) {
        fail_context(&error, "after a fork, kernels no longer share its registered memory");
        calls_disconnect(error.text);
    }
}

void swaps_finish_in_child(void)
{
    FOR_EACH_SWAP (swap) {
        if (swap->is_filled && !swap->copy.is_made)
            move_into_place(&swap->copy);
        swap->shared.pages = NULL; /* not inherited */
    }
    freeze_forget(freeze);
    free_swaps();
}
