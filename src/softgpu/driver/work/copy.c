/* Copies. Every one is a rectangle; pageable memory decides how long the caller waits. */
#include <inttypes.h>
#include <string.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/graph.h"
#include "softgpu/driver/order/stream.h"

enum {
    STAGING_LIMIT = 64 * KIB,
    /* A long copy is spread over the cores in pieces of this size. */
    PIECE = 4 * MIB,
};

struct side {
    uint64_t address, pitch;
    CUmemorytype type; /* as the caller claims; HOST or DEVICE once checked */
    bool pageable;
};

struct rectangle {
    struct side to, from;
    uint64_t width, height;
};

struct copy {
    struct command command;
    struct rectangle area;
    uint8_t staged[]; /* a small pageable upload's bytes */
};

static uint64_t extent_of(const struct rectangle *area, const struct side *side)
{
    return pitched_extent(area->width, area->height, side->pitch);
}

static void copy_rows(uint8_t *to, uint64_t to_pitch, const uint8_t *from,
                      const struct rectangle *area)
{
    for (uint64_t row = 0; row < area->height; row++)
        memmove(to + row * to_pitch, from + row * area->from.pitch, area->width);
}

static uint8_t *reach(struct context *context, const struct rectangle *area,
                      const struct side *side)
{
    if (side->pageable)
        return (uint8_t *)side->address;
    return memory_access(context, NULL, "a copy", side->address, extent_of(area, side),
                         side == &area->to);
}

struct long_copy {
    uint8_t *to;
    const uint8_t *from;
    uint64_t size;
};

static void copy_pieces(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    (void)context;
    const struct long_copy *copy = job;
    uint64_t start = first * PIECE;
    memcpy(copy->to + start, copy->from + start, min_u64(count * PIECE, copy->size - start));
}

static bool is_long(const struct rectangle *area)
{
    uint64_t to = area->to.address, from = area->from.address;
    return area->height == 1 && area->width > PIECE &&
           max_u64(to, from) - min_u64(to, from) >= area->width;
}

static void run_copy(const struct command *command, struct context *context)
{
    const struct rectangle *area = &((const struct copy *)command)->area;
    const uint8_t *from = reach(context, area, &area->from);
    uint8_t *to = from ? reach(context, area, &area->to) : NULL;
    if (to && is_long(area))
        pool_run(context, copy_pieces, &(struct long_copy){to, from, area->width},
                 align_up(area->width, PIECE) / PIECE);
    else if (to)
        copy_rows(to, area->to.pitch, from, area);
}

static CUresult check_side(const struct rectangle *area, struct side *side)
{
    bool writing = side == &area->to;
    bool on_device = memory_is_device(side->address);
    uint64_t extent = extent_of(area, side);
    side->pageable = !on_device && !address_map_find(side->address, 1);

    bool valid;
    if (side->pageable)
        valid = side->type != CU_MEMORYTYPE_DEVICE && side->address &&
                side->address + extent > side->address;
    else
        valid = !(on_device && side->type == CU_MEMORYTYPE_HOST) &&
                address_map_bytes(NULL, side->address, extent, writing);
    side->type = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    if (valid)
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_VALUE,
                  "a copy cannot %s %" PRIu64 " bytes at 0x%" PRIx64
                  ": the range is out of bounds, protected, or another kind of memory",
                  writing ? "write" : "read", extent, side->address);
}

static struct command *create_copy(const struct rectangle *area, bool staging)
{
    size_t staged_size = staging ? area->width * area->height : 0;
    struct copy *copy = command_create(COMMAND_COPY, sizeof *copy + staged_size, run_copy);
    if (!copy)
        return NULL;
    copy->area = *area;
    copy->command.shape[0] = area->to.type;
    copy->command.shape[1] = area->from.type;
    if (staging && command_has_effect(&copy->command)) {
        copy_rows(copy->staged, area->width, (const uint8_t *)area->from.address, area);
        copy->area.from.address = (uintptr_t)copy->staged;
        copy->area.from.pitch = area->width;
    }
    return &copy->command;
}

static CUresult submit_copy(struct stream *stream, const struct rectangle *area)
{
    bool within_host = area->to.type == CU_MEMORYTYPE_HOST && area->from.type == CU_MEMORYTYPE_HOST;
    if (stream->capture || !(within_host || area->to.pageable || area->from.pageable))
        return stream_submit(stream, create_copy(area, false));
    if (area->to.type == CU_MEMORYTYPE_DEVICE && area->width * area->height <= STAGING_LIMIT)
        return stream_submit(stream, create_copy(area, true));

    struct command *command = create_copy(area, false);
    CUresult result = stream_submit(stream, command_retain(command));
    if (!result)
        result = command_wait(command, stream->context);
    command_release(command);
    return result;
}

static CUresult copy_rectangle(struct rectangle area, CUstream handle)
{
    struct stream *stream;
    driver_lock();
    CUresult result = stream_find(handle, &stream);
    if (result || !area.width || !area.height)
        return driver_unlock(result);
    result = check_side(&area, &area.to);
    if (!result)
        result = check_side(&area, &area.from);
    return driver_unlock(result ? result : submit_copy(stream, &area));
}

static CUresult copy_line(uint64_t to, CUmemorytype to_type, uint64_t from, CUmemorytype from_type,
                          size_t size, CUstream stream)
{
    return copy_rectangle(
        (struct rectangle){{to, size, to_type, false}, {from, size, from_type, false}, size, 1},
        stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return copy_line(to, CU_MEMORYTYPE_DEVICE, (uintptr_t)from, CU_MEMORYTYPE_HOST, size, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_line((uintptr_t)to, CU_MEMORYTYPE_HOST, from, CU_MEMORYTYPE_DEVICE, size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_line(to, CU_MEMORYTYPE_DEVICE, from, CU_MEMORYTYPE_DEVICE, size, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_line(to, CU_MEMORYTYPE_UNIFIED, from, CU_MEMORYTYPE_UNIFIED, size, stream);
}

/* Moves the side's address to the rectangle's corner. A single row's pitch does not matter. */
static bool locate(struct side *side, const void *host, uint64_t x, uint64_t y,
                   const struct rectangle *area)
{
    if (side->type == CU_MEMORYTYPE_HOST)
        side->address = (uintptr_t)host;
    else if (side->type != CU_MEMORYTYPE_DEVICE && side->type != CU_MEMORYTYPE_UNIFIED)
        return false;
    side->address += y * side->pitch + x;
    return area->height <= 1 ||
           (side->pitch <= MAX_PITCH && range_within(x, area->width, 0, side->pitch));
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    struct rectangle area = {
        .to = {copy->dstDevice, copy->dstPitch, copy->dstMemoryType, false},
        .from = {copy->srcDevice, copy->srcPitch, copy->srcMemoryType, false},
        .width = copy->WidthInBytes,
        .height = copy->Height,
    };
    if (!locate(&area.to, copy->dstHost, copy->dstXInBytes, copy->dstY, &area) ||
        !locate(&area.from, copy->srcHost, copy->srcXInBytes, copy->srcY, &area))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a 2D copy needs linear memory, and pitches that hold its rows");
    return copy_rectangle(area, stream);
}

static bool is_copy(const struct node *node)
{
    return node && node->command->kind == COMMAND_COPY;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D *copy)
{
    const struct node *node = (const struct node *)handle;
    if (!is_copy(node) || !copy)
        return CUDA_ERROR_INVALID_VALUE;
    const struct rectangle *area = &((const struct copy *)node->command)->area;
    *copy = (CUDA_MEMCPY3D){
        .srcMemoryType = area->from.type,
        .srcHost = (const void *)area->from.address,
        .srcDevice = area->from.address,
        .srcPitch = area->from.pitch,
        .dstMemoryType = area->to.type,
        .dstHost = (void *)area->to.address,
        .dstDevice = area->to.address,
        .dstPitch = area->to.pitch,
        .WidthInBytes = area->width,
        .Height = area->height,
        .Depth = 1,
    };
    return CUDA_SUCCESS;
}

static CUresult replace_copy(struct node *node, const CUDA_MEMCPY3D *copy)
{
    if (!is_copy(node) || !copy)
        return CUDA_ERROR_INVALID_VALUE;
    if (node->graph->references > 1 || copy->Depth != 1 || copy->srcZ || copy->dstZ)
        return refuse(CUDA_ERROR_NOT_SUPPORTED,
                      "this device changes only a 2D copy, in a graph that has no executable");
    struct rectangle area = {
        .to = {copy->dstDevice, copy->dstPitch, copy->dstMemoryType, false},
        .from = {copy->srcDevice, copy->srcPitch, copy->srcMemoryType, false},
        .width = copy->WidthInBytes,
        .height = copy->Height,
    };
    if (!locate(&area.to, copy->dstHost, copy->dstXInBytes, copy->dstY, &area) ||
        !locate(&area.from, copy->srcHost, copy->srcXInBytes, copy->srcY, &area) ||
        check_side(&area, &area.to) || check_side(&area, &area.from))
        return CUDA_ERROR_INVALID_VALUE;
    struct command *command = create_copy(&area, false);
    if (!command)
        return CUDA_ERROR_OUT_OF_MEMORY;
    command_release(node->command);
    node->command = command;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    driver_lock();
    return driver_unlock(replace_copy((struct node *)node, copy));
}
