/* Memsets. Every one fills a rectangle with a value of 1, 2 or 4 bytes. */
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/memory/reservation.h"
#include "softgpu/driver/order/stream.h"

/* Zeros of this size come from giving pages back, so that memory costs no RAM until it is used. */
#define SPARSE_CLEARING (16 * MIB)

struct fill {
    uint64_t address, pitch;
    uint32_t value, value_size;
    uint64_t count, height; /* values in a row, and rows */
};

struct fill_command {
    struct command command;
    struct fill fill;
    bool is_sparse;
};

static uint64_t row_size(const struct fill *fill)
{
    return pitched_extent(fill->value_size, fill->count, fill->value_size);
}

static uint64_t extent_of(const struct fill *fill)
{
    return pitched_extent(row_size(fill), fill->height, fill->pitch);
}

static void fill_row(uint8_t *row, const struct fill *fill)
{
    uint64_t size = row_size(fill);
    if (fill->value_size == 1) {
        memset(row, (int)fill->value, size);
        return;
    }
    memcpy(row, &fill->value, fill->value_size);
    for (uint64_t done = fill->value_size; done < size; done *= 2)
        memcpy(row + done, row, min_u64(done, size - done));
}

static void run_fill(const struct command *command, struct context *context)
{
    const struct fill *fill = &((const struct fill_command *)command)->fill;
    uint8_t *bytes = memory_access(context, NULL, "a memset", fill->address, extent_of(fill), true);
    if (bytes && ((const struct fill_command *)command)->is_sparse &&
        madvise(bytes, row_size(fill), MADV_REMOVE) == 0)
        return;
    for (uint64_t row = 0; bytes && row < fill->height; row++)
        fill_row(bytes + row * fill->pitch, fill);
}

static CUresult submit_fill(const struct fill *fill, CUstream handle)
{
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result || !fill->count || !fill->height)
        return result;
    bool has_rows = fill->height > 1;
    if (fill->address % fill->value_size ||
        (has_rows && (fill->pitch % fill->value_size || fill->pitch < row_size(fill))))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a memset needs an aligned address, and an aligned pitch that holds a row");
    if (!address_map_bytes(NULL, fill->address, extent_of(fill), true))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a memset cannot write %" PRIu64 " bytes at 0x%" PRIx64
                      ": the range is out of bounds or protected",
                      extent_of(fill), fill->address);

    struct fill_command *queued = command_create(COMMAND_MEMSET, sizeof *queued, run_fill);
    if (!queued)
        return CUDA_ERROR_OUT_OF_MEMORY;
    queued->fill = *fill;
    queued->is_sparse = !fill->value && !has_rows && row_size(fill) >= SPARSE_CLEARING &&
                        (fill->address | row_size(fill)) % GRANULARITY == 0 &&
                        memory_is_device(fill->address);
    if (has_rows) {
        queued->command.shape[0] = row_size(fill);
        queued->command.shape[1] = fill->height;
        queued->command.shape[2] = fill->pitch;
    }
    return stream_submit(stream, &queued->command);
}

static CUresult set_memory(struct fill fill, CUstream stream)
{
    driver_lock();
    return driver_unlock(submit_fill(&fill, stream));
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream)
{
    return set_memory((struct fill){address, 0, value, sizeof value, count, 1}, stream);
}

CUresult cuMemsetD2D8Async(CUdeviceptr address, size_t pitch, unsigned char value, size_t count,
                           size_t height, CUstream stream)
{
    return set_memory((struct fill){address, pitch, value, sizeof value, count, height}, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return set_memory((struct fill){address, 0, value, sizeof value, count, 1}, stream);
}

CUresult cuMemsetD2D16Async(CUdeviceptr address, size_t pitch, unsigned short value, size_t count,
                            size_t height, CUstream stream)
{
    return set_memory((struct fill){address, pitch, value, sizeof value, count, height}, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    return set_memory((struct fill){address, 0, value, sizeof value, count, 1}, stream);
}

CUresult cuMemsetD2D32Async(CUdeviceptr address, size_t pitch, unsigned value, size_t count,
                            size_t height, CUstream stream)
{
    return set_memory((struct fill){address, pitch, value, sizeof value, count, height}, stream);
}
