/* The handlers that steer a warp on its path. There only the active lanes are kept up to date. */
#include "softgpu/ptx/path/path.h"

const struct op *depart(const struct op *op, uint8_t *rows, struct warp *warp)
{
    const struct paths *paths = (const struct paths *)warp->executor->path_memory.bytes;
    const struct departure *departure = &paths->departures[op->variant];
    const struct restore *restores = paths->restores + departure->first_restore;
    for (uint32_t i = 0; i < departure->restore_count; i++)
        memcpy(rows + (size_t)restores[i].to * ROW_BYTES,
               rows + (size_t)restores[i].from * ROW_BYTES, ROW_BYTES);
    warp->active = departure->active;
    warp->live = departure->live;
    warp->released = departure->released;
    warp->group_count = departure->group_count;
    memcpy(warp->groups, departure->groups, departure->group_count * sizeof *warp->groups);
    return departure->op;
}

HANDLER(run_prefetch)
{
    uintptr_t first = (uintptr_t)direct_base(op, warp);
    for (unsigned line = 0; line < op->variant; line++)
        __builtin_prefetch((const void *)(first + line * CACHE_LINE));
    return NEXT;
}

HANDLER(run_set_active)
{
    warp->active = op->immediate;
    return NEXT;
}

HANDLER(run_path_barrier)
{
    warp->barrier = op->immediate;
    warp->barrier_threads = op->block;
    warp->resume = op + 1;
    warp->waiting = true;
    return NULL;
}

HANDLER(run_path_exit)
{
    warp->live = 0;
    return NULL;
}

handler_table path_handlers = {
    [OP_DEPART] = depart,
    [OP_PREFETCH] = run_prefetch,
    [OP_SET_ACTIVE] = run_set_active,
    [OP_PATH_BARRIER] = run_path_barrier,
    [OP_PATH_EXIT] = run_path_exit,
};
