#include "guest/cuda/registered/remap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "generated/remote.h"
#include "guest/core/claims.h"
#include "guest/core/session.h"
#include "guest/cuda/pinned/arena.h"
#include "guest/cuda/registered/page_moves.h"
#include "guest/cuda/registered/process_mappings.h"

/* A run of the program's pages that has a place in the arena. */
struct piece {
    struct range range;
    struct list link; /* among the unused ones */
    struct block *block;
    uint64_t place, parking;
    unsigned users;
    bool is_edge;
};

enum part {
    FIRST,
    INNER,
    LAST,
    PARTS
};

struct remap {
    uint32_t context;
    bool is_pinned;
    struct block *view;
    uint64_t offset;             /* of the first byte in its page */
    struct piece *pieces[PARTS]; /* NULL for those that it lacks */
};

static struct range_map pieces;
static struct list unused = {&unused, &unused};

static struct piece *next_piece(const struct piece *piece)
{
    return (struct piece *)range_map_next(&pieces,
                                          piece ? piece->range.start + piece->range.size : 0);
}

/* The program may have unmapped a piece, or mapped something else there. */
static bool is_in_arena(struct mappings *mappings, const struct mapping *mapping,
                        const struct piece *piece)
{
    struct mapping arena;
    return mapping->is_shared && mappings_next(mappings, piece->place, &arena) &&
           mapping->inode == arena.inode;
}

/* The next part of a piece that lies in one mapping. Start with a zeroed move. */
static bool next_part(struct mappings *mappings, const struct piece *piece, struct mapping *mapping,
                      struct move *move)
{
    uint64_t from = max_u64(piece->range.start, move->address + move->size);
    uint64_t end = piece->range.start + piece->range.size;
    if (from >= end || !mappings_next(mappings, from, mapping) || mapping->start >= end)
        return false;
    *move =
        (struct move){.address = max_u64(from, mapping->start), .protection = mapping->protection};
    move->size = min_u64(mapping->end, end) - move->address;
    move->place = piece->place + (move->address - piece->range.start);
    move->parking = piece->parking + (move->address - piece->range.start);
    move->size = arena_run_size(move->place, move->size);
    return true;
}

static bool plan_in(struct mappings *mappings, const struct piece *piece, struct buffer *moves,
                    struct error *error)
{
    uint64_t covered = 0;
    struct move move = {0};
    for (struct mapping mapping;
         next_part(mappings, piece, &mapping, &move) && mapping.protection & PROT_READ;) {
        covered += move.size;
        if (is_in_arena(mappings, &mapping, piece))
            continue;
        if (mapping.is_shared)
            return fail(error, "it is a shared mapping, whose pages cannot move without leaving "
                               "its other users. Use private memory, or cudaHostAlloc");
        move.pages = arena_map_again(move.place, move.size);
        if (!moves_add(moves, move, error))
            return false;
    }
    return covered == piece->range.size ||
           fail(error, "part of it is not mapped, or cannot be read. Check its address and size");
}

static bool plan_out(struct mappings *mappings, const struct piece *piece, struct buffer *moves,
                     struct error *error)
{
    struct move move = {0};
    for (struct mapping mapping; next_part(mappings, piece, &mapping, &move);)
        if (is_in_arena(mappings, &mapping, piece) && !moves_add(moves, move, error))
            return false;
    return true;
}

static bool move_in(const struct remap *remap, struct error *error)
{
    struct mappings mappings = {0};
    struct buffer moves = {0};
    bool ok = true;
    for (enum part part = FIRST; ok && part < PARTS; part++)
        ok = !remap->pieces[part] || plan_in(&mappings, remap->pieces[part], &moves, error);
    ok = mappings_close(&mappings, error) && ok && moves_make(&moves, error);
    moves_free(&moves);
    return ok;
}

static bool move_unused_out(void)
{
    struct mappings mappings = {0};
    struct buffer moves = {0};
    struct error error;
    bool ok = true;
    FOR_EACH (struct piece, piece, &unused)
        ok = ok && plan_out(&mappings, piece, &moves, &error);
    ok = mappings_close(&mappings, &error) && ok && moves_make(&moves, &error);
    moves_free(&moves);
    return ok;
}

static void drop_unused_pieces(void)
{
    if (!move_unused_out())
        return;
    for (struct list *link; (link = list_pop(&unused));) {
        struct piece *piece = CONTAINER_OF(link, struct piece, link);
        moves_lock();
        range_map_remove(&pieces, &piece->range);
        moves_unlock();
        /* The worker leaves these pages alone, as it cannot know whether they have moved. */
        arena_discard(piece->place, piece->range.size);
        arena_give_back(piece->block);
        munmap((void *)piece->parking, piece->range.size);
        free(piece);
    }
}

/* An inner piece lies in its view. Returns the cause of a failure, or NULL. */
static const char *take_piece(struct remap *remap, enum part part, uint64_t start, uint64_t size)
{
    bool is_edge = part != INNER;
    struct piece *piece = (struct piece *)range_map_overlap(&pieces, start, size);
    if (piece && !(is_edge && piece->is_edge))
        return "its pages could not move back after an earlier registration. Use cudaHostAlloc";
    if (!piece) {
        uint64_t parking = moves_new_parking(size);
        if (!parking)
            return "the program cannot map more memory. Raise its limits, or vm.max_map_count";
        piece = malloc(sizeof *piece);
        struct block *block = is_edge && piece ? arena_take(CHANNEL_PAGE) : remap->view;
        if (!piece || !block) {
            munmap((void *)parking, size);
            free(piece);
            return arena_why_full();
        }
        *piece = (struct piece){.range = {.start = start, .size = size},
                                .block = block,
                                .place = block->range.start,
                                .parking = parking,
                                .is_edge = is_edge};
        list_init(&piece->link);
        block->users += !is_edge;
        piece->place += !is_edge && remap->pieces[FIRST] ? CHANNEL_PAGE : 0;
        moves_lock();
        range_map_insert(&pieces, &piece->range);
        moves_unlock();
    }
    list_remove(&piece->link);
    piece->users++;
    remap->pieces[part] = piece;
    return NULL;
}

static const char *take_pieces(struct remap *remap, uint64_t address, uint64_t size)
{
    uint64_t start = address - remap->offset, end = align_up(address + size, CHANNEL_PAGE);
    remap->view = arena_take(end - start);
    const char *cause = remap->view ? NULL : arena_why_full();
    if (!cause && (remap->offset || size < CHANNEL_PAGE)) {
        cause = take_piece(remap, FIRST, start, CHANNEL_PAGE);
        start += CHANNEL_PAGE;
    }
    if (!cause && start < end && end != address + size) {
        end -= CHANNEL_PAGE;
        cause = take_piece(remap, LAST, end, CHANNEL_PAGE);
    }
    return !cause && start < end ? take_piece(remap, INNER, start, end - start) : cause;
}

static bool show_page(uint64_t address, uint64_t place)
{
    struct move move = {.address = address,
                        .size = CHANNEL_PAGE,
                        .protection = PROT_READ | PROT_WRITE,
                        .pages = arena_map_again(place, CHANNEL_PAGE)};
    return move.pages != MAP_FAILED && move_into_place(&move);
}

/* Copies that name the device's address read the view here too. Not shown, it is itself again. */
static bool show_edges(const struct remap *remap, bool shown)
{
    const struct piece *first = remap->pieces[FIRST], *last = remap->pieces[LAST];
    uint64_t start = remap->view->range.start, end = start + remap->view->range.size - CHANNEL_PAGE;
    return (!first || show_page(start, shown ? first->place : start)) &&
           (!last || show_page(end, shown ? last->place : end));
}

static CUresult build(struct remap *remap, uint64_t address, uint64_t size, struct error *error)
{
    const char *cause = take_pieces(remap, address, size);
    if (cause) {
        fail(error, "%s", cause);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    const struct piece *first = remap->pieces[FIRST], *last = remap->pieces[LAST];
    const struct range *view = &remap->view->range;
    CUresult status = remote_memory_pin_registered(&(struct memory_pin_registered_request){
        remap->context, view->start, view->size, first ? first->place : 0, last ? last->place : 0});
    remap->is_pinned = status == CUDA_SUCCESS;
    if (!remap->is_pinned || !show_edges(remap, true)) {
        /* The worker has given the cause of any other failure. */
        if (remap->is_pinned || status == CUDA_ERROR_OUT_OF_MEMORY)
            fail(error, "%s", arena_why_refused);
        return remap->is_pinned ? CUDA_ERROR_OUT_OF_MEMORY : status;
    }
    return move_in(remap, error) ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult dismantle(struct remap *remap)
{
    CUresult status = CUDA_SUCCESS;
    if (remap->is_pinned)
        status = remote_memory_unpin(
            &(struct memory_unpin_request){remap->context, remap->view->range.start});
    /* A view that still shows another page is never used again. */
    if (remap->view && (!remap->is_pinned || show_edges(remap, false)))
        arena_give_back(remap->view);
    for (enum part part = FIRST; part < PARTS; part++)
        if (remap->pieces[part] && !--remap->pieces[part]->users)
            list_append(&unused, &remap->pieces[part]->link);
    free(remap);
    drop_unused_pieces();
    return status;
}

CUresult remap_open(const struct context *context, uint64_t address, uint64_t size,
                    struct remap **opened, struct error *error)
{
    const char *cause = arena_obstacle();
    if (!cause && mappings_have_pinned_pages())
        cause = "the program has given pages to io_uring or a network card, which would not see "
                "them move. Register with CUDA first, or use cudaHostAlloc";
    struct remap *remap = cause ? NULL : malloc(sizeof *remap);
    if (!remap) {
        fail(error, "%s", cause ? cause : "the program is out of memory");
        return cause ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct claim claim;
    claim_whole(&claim, &pieces);
    drop_unused_pieces();
    *remap = (struct remap){.context = context->object.id, .offset = address % CHANNEL_PAGE};
    CUresult status = build(remap, address, size, error);
    if (status == CUDA_SUCCESS)
        *opened = remap;
    else
        dismantle(remap);
    claim_end(&claim);
    return status;
}

uint64_t remap_device_address(const struct remap *remap)
{
    return remap->view->range.start + remap->offset;
}

CUresult remap_close(struct remap *remap)
{
    struct claim claim;
    claim_whole(&claim, &pieces);
    CUresult status = dismantle(remap);
    claim_end(&claim);
    return status;
}

bool remap_list_moved(struct buffer *moves, struct error *error)
{
    struct mappings mappings = {0};
    bool ok = true;
    for (struct piece *piece = NULL; ok && (piece = next_piece(piece));)
        ok = plan_out(&mappings, piece, moves, error);
    return mappings_close(&mappings, error) && ok;
}

void remap_forget_all(void)
{
    pieces = (struct range_map){0};
    list_init(&unused);
}
