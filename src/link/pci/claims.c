#include "link/pci/claims.h"

#include <unistd.h>

static struct slice_board *board_of(const struct slices *slices, unsigned index)
{
    return (struct slice_board *)(slices->device.boards + SLICE_BOARDS_OFFSET) + index;
}

/* A torn one comes as zeros. */
static struct slice_board read_board(const struct slices *slices, unsigned index)
{
    struct slice_board board;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        board_copy(&board, board_of(slices, index), sizeof board);
        if (board_is_whole(&board, sizeof board))
            return board;
    }
    return (struct slice_board){0};
}

static void write_board(const struct slices *slices, unsigned index, struct slice_board board)
{
    board_seal(&board, sizeof board);
    if (slices->may_write)
        board_copy(board_of(slices, index), &board, sizeof board);
}

void claims_post_wish(struct slices *slices, unsigned index, uint64_t wish)
{
    write_board(slices, index,
                (struct slice_board){.epoch = slices->host.epoch,
                                     .beat = slices->next_number++,
                                     .wish = wish,
                                     .locks = slices->device.locks,
                                     .is_pumped = slices->slices[index].is_pumped});
}

int claims_open(const struct slices *slices, unsigned index)
{
    return pci_device_claim(&slices->device, board_slice_offset(&slices->host, index),
                            slices->host.slice_size);
}

static bool foreigner_has_gone(const struct slices *slices, unsigned index)
{
    return slices->foreigners[index].silence >= LONG_SILENCE;
}

bool claims_is_foreign(const struct slices *slices, unsigned index)
{
    struct slice_board board = read_board(slices, index);
    return board_is_foreign(&board, slices->device.locks) &&
           (board.epoch == slices->host.epoch || !foreigner_has_gone(slices, index));
}

bool claims_is_given_back(const struct slices *slices, unsigned index)
{
    struct slice_board board = read_board(slices, index);
    return board.wish == WISH_CLEAR && board.epoch == slices->host.epoch;
}

/* Only its silence tells that such an agent has gone. Its worker is then ended, in its name. */
static void watch_foreigner(struct slices *slices, unsigned index, uint64_t now)
{
    struct slice_board board = read_board(slices, index);
    pulse_check(&slices->foreigners[index], board.beat, now);
    if (foreigner_has_gone(slices, index) && board.wish >= FIRST_TICKET) {
        board.wish = WISH_KEEP;
        write_board(slices, index, board);
    }
}

void claims_disown_if_abandoned(struct slices *slices, unsigned index, uint64_t now)
{
    if (claims_is_foreign(slices, index)) {
        watch_foreigner(slices, index, now);
        return;
    }
    slices->foreigners[index] = (struct pulse){0};
    if (claims_is_given_back(slices, index) || !pci_device_lock_board(&slices->device, index))
        return;
    int fd = claims_open(slices, index);
    claims_post_wish(slices, index, fd < 0 ? WISH_KEEP : WISH_CLEAR);
    if (fd >= 0)
        close(fd);
    pci_device_unlock_board(&slices->device, index);
}

bool claims_needs_nothing(const struct slices *slices, unsigned index)
{
    return claims_is_given_back(slices, index) || foreigner_has_gone(slices, index);
}
