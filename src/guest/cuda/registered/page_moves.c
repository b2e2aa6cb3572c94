#include "guest/cuda/registered/page_moves.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "guest/cuda/registered/thread_freeze.h"

#define FORK_STEP (100 * MILLISECOND)
#define FORK_PATIENCE (3 * SECOND)

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

bool moves_lack_memory(struct error *error)
{
    return fail(error, "the program cannot map more memory. Raise its limits, or vm.max_map_count");
}

void *moves_new_pages(uint64_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                0);
}

static long reserve(uint64_t address, uint64_t size)
{
    return syscall(SYS_mmap, address, size, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1L, 0L);
}

uint64_t moves_new_parking(uint64_t size)
{
    long address = reserve(0, size);
    return address < 0 ? 0 : (uint64_t)address;
}

bool moves_add(struct buffer *moves, struct move move, struct error *error)
{
    if (move.pages == MAP_FAILED)
        return moves_lack_memory(error);
    if (buffer_append(moves, &move, sizeof move))
        return true;
    if (move.pages)
        munmap(move.pages, move.size);
    return moves_lack_memory(error);
}

void moves_copy(uint64_t target, uint64_t source, uint64_t size)
{
    __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
}

static bool relocate(uint64_t from, uint64_t to, uint64_t size)
{
    return syscall(SYS_mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) >= 0;
}

bool move_into_place(struct move *move)
{
    if (syscall(SYS_mprotect, move->pages, move->size, move->protection) < 0 ||
        !relocate((uintptr_t)move->pages, move->address, move->size))
        return false;
    move->pages = NULL;
    return true;
}

/* These two take a copy of the move, which may itself lie in the pages. */
static bool move_to_arena(struct move move)
{
    moves_copy((uintptr_t)move.pages, move.address, move.size);
    if (syscall(SYS_mprotect, move.pages, move.size, move.protection) < 0)
        return false;
    bool is_parked = relocate(move.address, move.parking, move.size);
    bool is_made = relocate((uintptr_t)move.pages, move.address, move.size);
    if (is_parked && (is_made || !relocate(move.parking, move.address, move.size)))
        syscall(SYS_madvise, move.parking, move.size, MADV_DONTNEED);
    else
        reserve(move.parking, move.size);
    return is_made;
}

static bool move_back(struct move move)
{
    const int writable = PROT_READ | PROT_WRITE;
    /* What was parked as several mappings may not move as one. */
    bool is_made = syscall(SYS_mprotect, move.parking, move.size, writable) == 0 &&
                   relocate(move.parking, move.address, move.size);
    if (is_made)
        reserve(move.parking, move.size);
    else if (syscall(SYS_mmap, move.address, move.size, writable,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L) < 0)
        return false;
    moves_copy(move.address, move.place, move.size);
    syscall(SYS_mprotect, move.address, move.size, move.protection);
    return true;
}

static void make_all(void *argument)
{
    const struct buffer *moves = argument;
    FOR_EACH_MOVE (move, moves) {
        if (!(move->pages ? move_to_arena(*move) : move_back(*move)))
            return;
        move->is_made = true;
        move->pages = NULL;
    }
}

/* In steps, so that the time for which the fork copies, or stops this thread, counts as one. */
bool moves_keep_out_forks(uint64_t patience)
{
    for (uint64_t waited = 0; waited < patience; waited += FORK_STEP) {
        moves_lock();
        moves_unlock();
        struct timespec limit;
        clock_gettime(CLOCK_REALTIME, &limit);
        uint64_t nanoseconds = limit.tv_nsec + FORK_STEP;
        limit.tv_sec += (time_t)(nanoseconds / SECOND);
        limit.tv_nsec = (long)(nanoseconds % SECOND);
        if (pthread_mutex_timedlock(&fork_lock, &limit) == 0)
            return true;
    }
    return false;
}

bool moves_make(struct buffer *moves, struct error *error)
{
    if (!moves->size)
        return true;
    /* A signal's handler may fork, and would wait for this very thread. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    bool ok = moves_keep_out_forks(FORK_PATIENCE) ||
              fail(error, "its pages cannot move during a fork, and one does not end. Register it "
                          "without holding a lock that a pthread_atfork handler takes");
    if (ok) {
        ok = freeze_and_run(make_all, moves, error);
        moves_let_in_forks();
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    FOR_EACH_MOVE (move, moves)
        ok = ok && (move->is_made || moves_lack_memory(error));
    return ok;
}

void moves_free(struct buffer *moves)
{
    FOR_EACH_MOVE (move, moves)
        if (move->pages)
            munmap(move->pages, move->size);
    buffer_free(moves);
}

void moves_lock(void)
{
    pthread_mutex_lock(&lock);
}

void moves_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void moves_begin_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

void moves_let_in_forks(void)
{
    pthread_mutex_unlock(&fork_lock);
}

void moves_reset_locks(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    fork_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
