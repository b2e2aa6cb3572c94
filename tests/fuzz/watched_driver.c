#include "watched_driver.h"

#include <pthread.h>

#include "fuzz.h"
#include "host/worker/driver/backend.h"

bool __real_backend_load(const char *name, struct error *error);
bool __wrap_backend_load(const char *name, struct error *error);

static struct backend real;

/* All that the guest has ever been given. */
static struct buffer given;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult give(CUresult status, uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&lock);
    if (status == CUDA_SUCCESS)
        put_bytes(&given, (uint64_t[]){address, size}, 2 * sizeof(uint64_t));
    pthread_mutex_unlock(&lock);
    return status;
}

void watch_arena(uint64_t address, uint64_t size)
{
    give(CUDA_SUCCESS, address, size);
}

bool was_given(uint64_t address, uint64_t extent)
{
    bool is_given = false;
    pthread_mutex_lock(&lock);
    for (struct input rest = {given.data, given.size}; rest.size && !is_given;) {
        uint64_t start = take_number(&rest, sizeof start), size = take_number(&rest, sizeof size);
        is_given = range_within(address, extent, start, size);
    }
    pthread_mutex_unlock(&lock);
    return is_given;
}

static void require_given(uint64_t address, uint64_t pitch, uint64_t width, uint64_t height)
{
    unsigned __int128 extent = (unsigned __int128)pitch * (height - 1) + width;
    REQUIRE(extent <= UINT64_MAX && was_given(address, extent));
}

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                        unsigned long long flags)
{
    CUresult status = real.cuMemAddressReserve(address, size, alignment, hint, flags);
    return give(status, *address, size);
}

static CUresult allocate_staging(void **address, size_t size, unsigned flags)
{
    CUresult status = real.cuMemHostAlloc(address, size, flags);
    return give(status, (uintptr_t)*address, size);
}

static CUresult find_global(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    CUresult status = real.cuModuleGetGlobal_v2(address, size, module, name);
    return give(status, *address, *size);
}

static CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    require_given(target, 0, size, 1);
    require_given(source, 0, size, 1);
    return real.cuMemcpyAsync(target, source, size, stream);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *rows, CUstream stream)
{
    require_given(rows->dstDevice, rows->dstPitch, rows->WidthInBytes, rows->Height);
    require_given(rows->srcDevice, rows->srcPitch, rows->WidthInBytes, rows->Height);
    return real.cuMemcpy2DAsync_v2(rows, stream);
}

static CUresult upload(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    require_given(target, 0, size, 1);
    return real.cuMemcpyHtoDAsync_v2(target, source, size, stream);
}

bool __wrap_backend_load(const char *name, struct error *error)
{
    if (!__real_backend_load(name, error))
        return false;
    real = backend;
    backend.cuMemAddressReserve = reserve;
    backend.cuMemHostAlloc = allocate_staging;
    backend.cuModuleGetGlobal_v2 = find_global;
    backend.cuMemcpyAsync = copy;
    backend.cuMemcpy2DAsync_v2 = copy_2d;
    backend.cuMemcpyHtoDAsync_v2 = upload;
    return true;
}
