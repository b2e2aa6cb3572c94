#include "guest/cuda/moves.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest/cuda/freeze.h"

/* The program's own fork handlers may call CUDA. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_bool is_work_held_up;

static bool lacks_memory(struct error *error)
{
    return fail(error, "the program cannot map more memory. Raise its limits, or vm.max_map_count");
}

void *moves_new_pages(uint64_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                0);
}

bool moves_add(struct buffer *moves, struct move move, struct error *error)
{
    if (move.pages == MAP_FAILED)
        return lacks_memory(error);
    if (buffer_append(moves, &move, sizeof move))
        return true;
    munmap(move.pages, move.size);
    return lacks_memory(error);
}

/* A sanitizer's memcpy would object to the neighbours of the program's object. */
static void copy_unwatched(void *target, uint64_t source, uint64_t size)
{
    __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
}

static void take_changes(const struct move *move)
{
    const uint8_t *bytes = (const uint8_t *)move->bytes;
    for (uint64_t i = 0; i < move->size; i++)
        if (bytes[i] != move->earlier[i])
            ((volatile uint8_t *)move->pages)[i] = bytes[i];
}

bool move_into_place(struct move *move)
{
    if (syscall(SYS_mprotect, move->pages, move->size, move->protection) < 0 ||
        syscall(SYS_mremap, move->pages, move->size, move->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                move->address) < 0)
        return false;
    move->pages = NULL;
    return true;
}

static void make_all(void *argument)
{
    const struct buffer *moves = argument;
    FOR_EACH_MOVE (move, moves) {
        if (move->earlier)
            take_changes(move);
        else
            copy_unwatched(move->pages, move->bytes, move->size);
        if (move->record)
            copy_unwatched(move->record, (uintptr_t)move->pages, move->size);
        if (!move_into_place(move))
            return;
    }
}

bool moves_make(struct buffer *moves, struct error *error)
{
    if (moves->size && !freeze_and_run(make_all, moves, error))
        return false;
    FOR_EACH_MOVE (move, moves)
        if (move->pages)
            return lacks_memory(error);
    return true;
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

void moves_reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

void moves_hold_up_work(bool holds)
{
    is_work_held_up = holds;
}

void moves_await_fork(void)
{
    if (!is_work_held_up)
        return;
    moves_lock();
    moves_unlock();
}
