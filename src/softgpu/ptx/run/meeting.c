/*
 * Lets lanes exchange values from different instructions of one kind, as on the two sides of a
 * branch. Each group leaves its values when it has to wait, and later runs alone on everyone's.
 */
#include "softgpu/ptx/run/machine.h"

void meeting_offer(const struct op *op, const uint8_t *rows, struct warp *warp)
{
    FOR_EACH_LANE (lane, warp->active) {
        warp->offered[0][lane] = ROW(1)[lane];
        warp->offered[1][lane] = ROW(2)[lane];
    }
}

/* The lanes that must meet for this group to go on, or 0 if some of them are elsewhere. */
static uint32_t party_of(const struct warp *warp, const struct group *first)
{
    uint32_t present = 0, needed = first->lanes;
    for (uint32_t before = ALL_LANES; present != before;) {
        before = present;
        for (const struct group *each = warp->groups; each < warp->groups + warp->group_count;
             each++) {
            if (each->state != GROUP_CONVERGING || each->exchange != first->exchange ||
                !(each->lanes & needed))
                continue;
            present |= each->lanes;
            needed |= each->lanes | (each->awaited & warp->live);
        }
    }
    return present == needed ? present : 0;
}

bool meeting_convene(struct warp *warp)
{
    uint32_t party = 0;
    for (uint32_t i = 0; i < warp->group_count && !party; i++)
        if (warp->groups[i].state == GROUP_CONVERGING && warp->groups[i].exchange)
            party = party_of(warp, &warp->groups[i]);
    if (!party)
        return false;
    /* The first to go on may offer again before the last has read. */
    memcpy(warp->exchanged, warp->offered, sizeof warp->exchanged);
    for (struct group *each = warp->groups; each < warp->groups + warp->group_count; each++) {
        if (each->lanes & party) {
            each->state = GROUP_MET;
            each->awaited = party;
        }
    }
    return true;
}

const struct op *meeting_resume(struct warp *warp)
{
    for (struct group *each = warp->groups; each < warp->groups + warp->group_count; each++) {
        if (each->state != GROUP_MET)
            continue;
        /* Past the label, which would take in lanes that have come to this block since. */
        const struct op *start = warp->blocks[each->block].diverged + 1;
        warp->active = each->lanes;
        warp->party = each->awaited;
        *each = warp->groups[--warp->group_count];
        return start;
    }
    return NULL;
}
