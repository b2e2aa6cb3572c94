#include "link/pci/claims.h"

#include <unistd.h>

static struct slice_board *board_of(const struct claims *claims, unsigned index)
{
    return (struct slice_board *)(claims->device.boards + SLICE_BOARDS_OFFSET) + index;
}

/* A torn one comes as zeros. */
static struct slice_board read_board(const struct claims *claims, unsigned index)
{
    struct slice_board board;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        board_copy(&board, board_of(claims, index), sizeof board);
        if (board_is_whole(&board, sizeof board))
            return board;
    }
    return (struct slice_board){0};
}

static void write_board(const struct claims *claims, unsigned index, struct slice_board board)
{
    board_seal(&board, sizeof board);
    if (claims->may_write)
        board_copy(board_of(claims, index), &board, sizeof board);
}

void claims_post_wish(struct claims *claims, unsigned index, uint64_t wish, bool is_pumped)
{
    write_board(claims, index,
                (struct slice_board){.epoch = claims->host.epoch,
                                     .beat = claims->next_number++,
                                     .wish = wish,
                                     .locks = claims->device.locks,
                                     .is_pumped = is_pumped});
}

int claims_open(const struct claims *claims, unsigned index)
{
    return pci_device_claim(&claims->device, board_slice_offset(&claims->host, index),
                            claims->host.slice_size);
}

static bool foreigner_has_gone(const struct claims *claims, unsigned index)
{
    return claims->foreigners[index].silence >= LONG_SILENCE;
}

bool claims_is_foreign(const struct claims *claims, unsigned index)
{
    struct slice_board board = read_board(claims, index);
    return board_is_foreign(&board, claims->device.locks) &&
           (board.epoch == claims->host.epoch || !foreigner_has_gone(claims, index));
}

bool claims_is_given_back(const struct claims *claims, unsigned index)
{
    struct slice_board board = read_board(claims, index);
    return board.wish == WISH_CLEAR && board.epoch == claims->host.epoch;
}

/* Only its silence tells that such an agent has gone. Its worker is then ended, in its name. */
static void watch_foreigner(struct claims *claims, unsigned index, uint64_t now)
{
    struct slice_board board = read_board(claims, index);
    pulse_check(&claims->foreigners[index], board.beat, now);
    if (foreigner_has_gone(claims, index) && board.wish >= FIRST_TICKET) {
        board.wish = WISH_KEEP;
        write_board(claims, index, board);
    }
}

void claims_disown_if_abandoned(struct claims *claims, unsigned index, uint64_t now)
{
    if (claims_is_foreign(claims, index)) {
        watch_foreigner(claims, index, now);
        return;
    }
    claims->foreigners[index] = (struct pulse){0};
    if (claims_is_given_back(claims, index) || !pci_device_lock_board(&claims->device, index))
        return;
    int fd = claims_open(claims, index);
    claims_post_wish(claims, index, fd < 0 ? WISH_KEEP : WISH_CLEAR, false);
    if (fd >= 0)
        close(fd);
    pci_device_unlock_board(&claims->device, index);
}

bool claims_needs_nothing(const struct claims *claims, unsigned index)
{
    return claims_is_given_back(claims, index) || foreigner_has_gone(claims, index);
}
