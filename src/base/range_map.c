#include "base/range_map.h"

#include <stdlib.h>

/* A treap. Hashing the node's own address keeps the shape out of a peer's hands. */
static uint64_t priority(const struct range *node)
{
    uint64_t bits = (uintptr_t)node;
    bits = (bits ^ bits >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ bits >> 29) * UINT64_C(0xd6e8feb86659fd93);
}

static struct range *refresh(struct range *node)
{
    uint64_t end = node->start + node->size;
    node->lowest = node->start;
    node->highest = end;
    node->widest_gap = 0;
    if (node->left) {
        node->lowest = node->left->lowest;
        node->widest_gap = max_u64(node->left->widest_gap, node->start - node->left->highest);
    }
    if (node->right) {
        node->highest = node->right->highest;
        uint64_t gap = max_u64(node->right->widest_gap, node->right->lowest - end);
        node->widest_gap = max_u64(node->widest_gap, gap);
    }
    return node;
}

static void split(struct range *node, uint64_t start, struct range **below, struct range **rest)
{
    if (!node) {
        *below = *rest = NULL;
    } else if (node->start < start) {
        split(node->right, start, &node->right, rest);
        *below = refresh(node);
    } else {
        split(node->left, start, below, &node->left);
        *rest = refresh(node);
    }
}

static struct range *join(struct range *low, struct range *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->right = join(low->right, high);
        return refresh(low);
    }
    high->left = join(low, high->left);
    return refresh(high);
}

static struct range *with(struct range *node, struct range *range)
{
    if (!node || priority(range) > priority(node)) {
        split(node, range->start, &range->left, &range->right);
        return refresh(range);
    }
    struct range **side = range->start < node->start ? &node->left : &node->right;
    *side = with(*side, range);
    return refresh(node);
}

static struct range *without(struct range *node, const struct range *range)
{
    if (!node)
        return NULL;
    if (node->start == range->start)
        return join(node->left, node->right);
    struct range **side = range->start < node->start ? &node->left : &node->right;
    *side = without(*side, range);
    return refresh(node);
}

void range_map_insert(struct range_map *map, struct range *range)
{
    map->root = with(map->root, range);
}

void range_map_remove(struct range_map *map, struct range *range)
{
    map->root = without(map->root, range);
}

struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    struct range *found = NULL;
    for (struct range *node = map->root; node;) {
        if (node->start + node->size > address) {
            found = node;
            node = node->left;
        } else {
            node = node->right;
        }
    }
    return found;
}

struct range *range_map_overlap(const struct range_map *map, uint64_t start, uint64_t size)
{
    struct range *next = range_map_next(map, start);
    return next && (next->start <= start || next->start - start < size) ? next : NULL;
}

void range_map_free_within(struct range_map *map, uint64_t start, uint64_t size)
{
    for (struct range *range; (range = range_map_overlap(map, start, size));) {
        range_map_remove(map, range);
        free(range);
    }
}

struct range *range_map_at(const struct range_map *map, uint64_t start)
{
    struct range *next = range_map_next(map, start);
    return next && next->start == start ? next : NULL;
}

/* Searches [low, high), which holds exactly the node's subtree. */
static bool find_gap(const struct range *node, uint64_t low, uint64_t high, uint64_t alignment,
                     struct range *wanted)
{
    if (!node) {
        wanted->start = align_up(low, alignment);
        return range_within(wanted->start, wanted->size, low, high - low);
    }
    uint64_t widest = max_u64(node->widest_gap, max_u64(node->lowest - low, high - node->highest));
    return widest >= wanted->size &&
           (find_gap(node->left, low, node->start, alignment, wanted) ||
            find_gap(node->right, node->start + node->size, high, alignment, wanted));
}

bool range_map_place(struct range_map *map, struct range *range, uint64_t base, uint64_t length,
                     uint64_t alignment)
{
    if (!range->size || !find_gap(map->root, base, base + length, alignment, range))
        return false;
    range_map_insert(map, range);
    return true;
}
