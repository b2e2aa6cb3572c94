#include "link/pci/board.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>

/* Against accidents only: a guest may well seal a hostile board. */
static uint64_t checksum(const uint8_t *board, size_t size)
{
    uint64_t sum = VGPU_PCI_MAGIC;
    for (size_t offset = 0; offset < size - sizeof sum; offset += sizeof sum) {
        uint64_t word;
        memcpy(&word, board + offset, sizeof word);
        sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    return sum;
}

void board_seal(void *board, size_t size)
{
    uint64_t sum = checksum(board, size);
    memcpy((uint8_t *)board + size - sizeof sum, &sum, sizeof sum);
}

bool board_is_whole(const void *board, size_t size)
{
    uint64_t sum = checksum(board, size);
    return !memcmp((const uint8_t *)board + size - sizeof sum, &sum, sizeof sum);
}

void board_copy(volatile void *to, const volatile void *from, size_t size)
{
    typedef uint64_t __attribute__((may_alias)) word;
    /* The writer's release pairs with the reader's acquire: a slice is clear before it is offered.
     */
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < size / sizeof(word); i++)
        ((volatile word *)to)[i] = ((const volatile word *)from)[i];
    atomic_thread_fence(memory_order_acquire);
}

void board_divide(struct host_board *board, uint64_t region_size)
{
    /* A larger region gives more slices and larger ones by turns. They fill half of it. */
    unsigned parts = region_size < 512 * MIB ? 16 : region_size < 2 * GIB ? 32 : 64;
    uint64_t size = region_size / 2 / parts / SLICE_UNIT * SLICE_UNIT;
    board->slice_size = max_u64(size, CHANNEL_SMALLEST_REGION);
    board->slice_count = min_u64((region_size - SLICE_UNIT) / board->slice_size, parts - 1);
}

uint64_t board_slice_offset(const struct host_board *board, unsigned index)
{
    return SLICE_UNIT + index * board->slice_size;
}

uint32_t board_borrower(const struct host_board *board, unsigned index)
{
    return loan_borrower(board_slice_offset(board, index));
}

struct heap board_heap(const struct host_board *board, uint64_t region_size)
{
    uint64_t unit = loan_size(board->slice_size);
    unsigned end = min_u64(region_size / unit, MOST_LOANS);
    uint64_t first = (board_slice_offset(board, board->slice_count) + unit - 1) / unit;
    return (struct heap){unit, min_u64(first, end), end};
}

bool board_is_foreign(const struct slice_board *board, struct lock_space locks)
{
    bool has_rebooted = board->locks.boot && locks.boot && board->locks.boot != locks.boot;
    return board->epoch && board->wish != WISH_CLEAR && !has_rebooted &&
           board->locks.file != locks.file;
}

uint64_t board_first_number(void)
{
    /* A guest that has just booted may have no entropy, and then the time must do. */
    uint64_t number = 0;
    struct timespec now;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) < 0 &&
        clock_gettime(CLOCK_REALTIME, &now) == 0)
        number = (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
    return FIRST_TICKET + number % (UINT64_C(1) << 62);
}
