/*
 * The layout of the PCI region, and its control protocol.
 *
 * The host owns one board, and each slice has another that belongs to the agent that has claimed
 * the slice. A board holds its owner's whole state, and is rewritten from a private copy. A reader
 * copies it out and believes it only if the checksum fits, so a torn board and junk are alike: no
 * news. Nothing is queued, so nothing is lost when either side restarts. There is no
 * interrupt: each side polls the other's boards.
 *
 * The first 2 MiB hold the boards, after the magic "vgpu-pci". Equal slices follow, each one a
 * channel, and the rest is the common heap. A slice's life:
 *
 * 1. A program connects. The agent claims a free slice, and posts a new ticket.
 * 2. vgpud clears the slice, starts a worker and answers. The agent hands the slice to the program.
 * 3. To pin more, the program borrows units of the heap (channel/loan.h).
 * 4. When the program's socket closes, the agent withdraws the ticket, and vgpud ends the worker.
 *    When the worker ends first, the agent closes the socket. Any agent withdraws a ticket whose
 *    board is no longer locked.
 * 5. Once both sides have closed and unmapped the slice, vgpud clears it and its units. The kernels
 *    keep track of that, by file locks or the module's claims, so it holds across restarts.
 *
 * vgpud reads only the wishes and the loans. If its own board is overwritten, it repairs it and
 * starts a new epoch, which ends that VM's workers.
 */
#pragma once

#include <stddef.h>

#include "channel/loan.h"
#include "kmod/vgpu_guest.h"

#define PCI_LINK_VERSION 2

#define HOST_BOARD_OFFSET 0
/* 32 bits, which the kernel sets to FUTEX_OWNER_DIED when vgpud dies; see death_notice.h. */
#define LIFE_SIGN_OFFSET KIB
#define SLICE_BOARDS_OFFSET (4 * KIB)
#define BOARDS_SIZE (LOAN_TABLE_OFFSET + MOST_LOANS * sizeof(struct loan))
/* A huge page. The boards have the first to themselves, and a slice is a whole number of them. */
#define SLICE_UNIT (2 * MIB)
#define SMALLEST_PCI_REGION (8 * MIB)
#define MOST_SLICES 64

/* What an agent wants of a slice. Any other value is a ticket, which asks for one new worker. */
enum {
    WISH_KEEP,  /* no worker; a process may still have it mapped */
    WISH_CLEAR, /* no worker, and no process */
    FIRST_TICKET
};

enum worker_state {
    WORKER_NONE,
    WORKER_RUNNING,
    WORKER_ENDING,
    WORKER_REFUSED
};

struct host_board {
    uint64_t magic;
    uint32_t version; /* this and the magic keep their places in every version */
    uint32_t slice_count;
    uint64_t slice_size;
    uint64_t epoch; /* a new one voids all tickets; 0 once the host has stopped */
    uint64_t beat;
    uint64_t tickets[MOST_SLICES]; /* the last that was answered */
    uint8_t states[MOST_SLICES];
    char refusal[400]; /* the cause of the last WORKER_REFUSED */
    uint64_t checksum;
};

/* Agents see each other's locks only if both of these are equal. */
struct lock_space {
    uint64_t boot; /* from the guest's boot id, or 0 if that is hidden */
    uint64_t file; /* each network namespace has a sysfs of its own */
};

struct slice_board {
    uint64_t epoch; /* the host's, in which the wish was made */
    uint64_t beat;
    uint64_t wish;
    struct lock_space locks; /* in which the slice is claimed */
    uint64_t is_pumped;      /* if not 0, the process maps none of the region */
    uint64_t unused;
    uint64_t checksum;
};

_Static_assert(sizeof(struct host_board) == 1024 && sizeof(struct slice_board) == 64,
               "a new layout needs a new PCI_LINK_VERSION");

enum {
    /* A board is torn only while its writer is in the middle of it. */
    READ_ATTEMPTS = 3
};

/* Either kind of board, in private memory. */
void board_seal(void *board, size_t size);
bool board_is_whole(const void *board, size_t size);

/* Copies to or from shared memory, in plain 8-byte accesses. */
void board_copy(volatile void *to, const volatile void *from, size_t size);

/* Sets the slices' size and count. The region is at least SMALLEST_PCI_REGION. */
void board_divide(struct host_board *board, uint64_t region_size);

uint64_t board_slice_offset(const struct host_board *board, unsigned index);

/* How the table of loans names a slice. */
uint32_t board_borrower(const struct host_board *board, unsigned index);

/* What follows the slices. A unit's offset is its number times their size. */
struct heap {
    uint64_t unit_size;
    unsigned first, end;
};

struct heap board_heap(const struct host_board *board, uint64_t region_size);

/* Whether the slice may still have a process, whose claim an agent with these locks cannot see. */
bool board_is_foreign(const struct slice_board *board, struct lock_space locks);

/* Where epochs or tickets start, so that they differ from those of any earlier run. */
uint64_t board_first_number(void);
