#include "host/worker/cusparse/copy_guard.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/rows.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/driver/imports.h"

static __typeof__(cuGetProcAddress_v2) *_Atomic find_in_driver;
static _Thread_local const char *refusal;

static CUresult refuse_address(void)
{
    refusal = "tried to copy at an address that is not on the device. Check the call's arrays and "
              "its buffer, and that nothing else writes to them meanwhile";
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult refuse_kind(void)
{
    refusal = "uses a kind of copy that vgpu cannot check. Install the one from CUDA 12.9 or 13.0 "
              "on the host";
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* As the library's own allocations are. A guest's kernels can reach all such memory anyway. */
static bool is_known_to_driver(uint64_t address, uint64_t size)
{
    __typeof__(cuMemGetAddressRange_v2) *find_range = NULL;
    CUdeviceptr start;
    size_t length;
    find_in_driver("cuMemGetAddressRange", (void **)&find_range, 12000, 0, NULL);
    return find_range && find_range(&start, &length, address) == CUDA_SUCCESS &&
           range_within(address, size, start, length);
}

static bool is_on_device(uint64_t address, uint64_t size)
{
    return !size || window_contains(address, size) ||
           range_within(address, size, session.arena, channel_arena_size(&session.channel)) ||
           is_known_to_driver(address, size);
}

static bool side_is_safe(CUmemorytype type, struct rows rows, size_t x, size_t y)
{
    if (type == CU_MEMORYTYPE_HOST || !rows.width || !rows.height)
        return true;
    rows.address += y * rows.pitch + x;
    return rows_extent(&rows) && is_on_device(rows.address, rows_extent(&rows));
}

static bool rows_are_safe(const CUDA_MEMCPY2D *copy)
{
    struct rows to = {copy->dstDevice, copy->dstPitch, copy->WidthInBytes, copy->Height};
    struct rows from = {copy->srcDevice, copy->srcPitch, copy->WidthInBytes, copy->Height};
    return side_is_safe(copy->dstMemoryType, to, copy->dstXInBytes, copy->dstY) &&
           side_is_safe(copy->srcMemoryType, from, copy->srcXInBytes, copy->srcY);
}

/* By the names that cuGetProcAddress takes. One with no direction must stay on the device. */
/* clang-format off */
#define LINE (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size)
#define LINE_IN_STREAM \
    (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream)
#define TO is_on_device(to, size)
#define FROM is_on_device(from, size)
#define COPIES(X) \
    X(Memcpy, TO && FROM, LINE) X(MemcpyAsync, TO && FROM, LINE_IN_STREAM) \
    X(MemcpyDtoD, TO && FROM, LINE) X(MemcpyDtoDAsync, TO && FROM, LINE_IN_STREAM) \
    X(MemcpyHtoD, TO, LINE) X(MemcpyHtoDAsync, TO, LINE_IN_STREAM) \
    X(MemcpyDtoH, FROM, LINE) X(MemcpyDtoHAsync, FROM, LINE_IN_STREAM) \
    X(Memcpy2DUnaligned, rows_are_safe(copy), (const CUDA_MEMCPY2D *copy), (copy)) \
    X(Memcpy2DAsync, rows_are_safe(copy), (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists
#define DEFINE_WITH(name, is_safe, parameters, arguments) \
    static void *_Atomic real_##name; \
    static CUresult guarded_##name parameters \
    { return (is_safe) ? ((CUresult(*) parameters)real_##name) arguments : refuse_address(); }
// NOLINTEND(bugprone-macro-parentheses)
#define DEFINE(...) DEFINE_WITH(__VA_ARGS__)
#define ROW(name, ...) {"cu" #name, (void *)guarded_##name, &real_##name},

COPIES(DEFINE)

static const struct {
    const char *name;
    void *guarded, *_Atomic *real;
} copies[] = {COPIES(ROW)};
/* clang-format on */

static bool is_copy(const char *name)
{
    return !strncmp(name, "cuMemcpy", strlen("cuMemcpy"));
}

/* The library is built for the legacy default stream, so only those forms are kept. */
static void *guard(const char *name, cuuint64_t flags, void *real)
{
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        if (flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
            !strcmp(name, copies[i].name)) {
            *copies[i].real = real;
            return copies[i].guarded;
        }
    return (void *)refuse_kind;
}

static CUresult find_function(const char *name, void **function, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *outcome);

static CUresult find_function_v1(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult status = find_function(name, function, version, flags, NULL);
    return status == CUDA_SUCCESS && !*function ? CUDA_ERROR_NOT_FOUND : status;
}

static CUresult find_function(const char *name, void **function, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *outcome)
{
    CUresult status = find_in_driver(name, function, version, flags, outcome);
    if (status != CUDA_SUCCESS || !*function)
        return status;
    if (is_copy(name))
        *function = guard(name, flags, *function);
    else if (!strcmp(name, "cuGetProcAddress"))
        *function = version < 12000 ? (void *)find_function_v1 : (void *)find_function;
    return status;
}

/* The runtime that is built into the library gets one function this way, and the rest from that. */
static void *find_symbol(void *file, const char *name)
{
    void *symbol = dlsym(file, name);
    if (!symbol || strcmp(name, "cuGetProcAddress_v2") != 0)
        return symbol && is_copy(name) ? (void *)refuse_kind : symbol;
    find_in_driver = (__typeof__(cuGetProcAddress_v2) *)symbol;
    return (void *)find_function;
}

void copy_guard_install(const void *in_library)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_installed;
    pthread_mutex_lock(&lock);
    is_installed = is_installed || import_redirect(in_library, "dlsym", (void *)find_symbol);
    pthread_mutex_unlock(&lock);
}

bool copy_guard_is_in_use(void)
{
    return real_MemcpyDtoDAsync;
}

const char *copy_guard_take_refusal(void)
{
    const char *taken = refusal;
    refusal = NULL;
    return taken;
}
