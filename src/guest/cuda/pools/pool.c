#include "guest/cuda/pools/pool.h"

#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool_frees.h"

static struct list pools = {&pools, &pools}, busy_pools = {&busy_pools, &busy_pools};
static CUmemoryPool defaults[MOST_DEVICES], chosen[MOST_DEVICES];

struct pool *pool_find(CUmemoryPool handle)
{
    struct pool *pool = object_find(handle, HANDLE_POOL);
    return pool && !pool->is_destroyed ? pool : NULL;
}

struct pool *pool_for_plain_memory(void)
{
    static struct pool pool;
    if (!pool.link.next) {
        pool_init(&pool, CU_DEVICE_INVALID);
        list_append(&pools, &pool.link);
    }
    return &pool;
}

static void leave_context(const struct context *context)
{
    for (struct list *link = busy_pools.next; link != &busy_pools; link = link->next)
        frees_collect_context(CONTAINER_OF(link, struct pool, busy_link), context);
    pools_release_excess(NULL);
}

void pool_note_activity(struct pool *pool)
{
    static struct context_watcher watcher = {.at[BEFORE_CLOSE] = leave_context};
    contexts_watch(&watcher);
    if (list_empty(&pool->busy_link))
        list_append(&busy_pools, &pool->busy_link);
}

void pool_release_excess(struct pool *pool)
{
    pool_shrink_to(pool,
                   pool->is_destroyed ? 0 : pool->attributes[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]);
    if (!list_empty(&pool->frees) || pool->object.holds)
        return;
    list_remove(&pool->busy_link);
    if (pool->is_destroyed && !pool_reserved(pool)) {
        list_remove(&pool->link);
        object_destroy(&pool->object);
    }
}

void pools_release_excess(const void *stream)
{
    for (struct list *link = busy_pools.next, *next; link != &busy_pools; link = next) {
        next = link->next;
        struct pool *pool = CONTAINER_OF(link, struct pool, busy_link);
        frees_collect(pool, stream);
        pool_release_excess(pool);
    }
    pools_finish_shrinking();
}

void pools_release_unused(void)
{
    FOR_EACH (struct pool, pool, &pools) {
        object_hold(&pool->object);
        frees_ask_of_all(pool);
        object_let_go(&pool->object);
        pool_shrink_to(pool, 0);
    }
    pools_finish_shrinking();
}

bool pools_offer_memory(void)
{
    if (!list_empty(&pools))
        calls_expect_refusal();
    return !list_empty(&pools);
}

bool pools_give_way(CUresult status, bool has_offered)
{
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !has_offered)
        return false;
    pools_release_unused();
    return true;
}

struct frees *pools_find_frees(CUdevice device)
{
    FOR_EACH (struct pool, pool, &pools)
        if ((pool->device == device || pool->device == CU_DEVICE_INVALID) && frees_of(pool, NULL))
            return frees_of(pool, NULL);
    return NULL;
}

static CUresult create(CUdevice device, uint64_t cap, CUmemoryPool *handle)
{
    struct pool *pool =
        cap <= session.window_size ? object_create(HANDLE_POOL, sizeof *pool, NULL) : NULL;
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool_init(pool, device);
    pool->cap = align_up(cap, POOL_STEP);
    list_append(&pools, &pool->link);
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

CUresult api_cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    static const CUmemPoolProps blank;
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    if (!handle || !properties || !location_is_known(&properties->location) ||
        (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED &&
         properties->allocType != CU_MEM_ALLOCATION_TYPE_MANAGED) ||
        memcmp(properties->reserved, blank.reserved, sizeof blank.reserved) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (properties->handleTypes || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        report_unsupported("a memory pool that is exportable, managed or on the host");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    CUdevice device = properties->location.id;
    return device_find(device) ? create(device, properties->maxSize, handle)
                               : CUDA_ERROR_INVALID_VALUE;
}

/* For the calls that another thread's capture forbids. */
static CUresult find_to_use(CUmemoryPool handle, struct pool **pool)
{
    CUresult status = capture_check_unsafe_call();
    *pool = pool_find(handle);
    return status == CUDA_SUCCESS && !*pool ? CUDA_ERROR_INVALID_VALUE : status;
}

CUresult api_cuMemPoolDestroy(CUmemoryPool handle)
{
    struct pool *pool;
    CUresult status = find_to_use(handle, &pool);
    if (status != CUDA_SUCCESS)
        return status;
    if (handle == defaults[pool->device])
        return CUDA_ERROR_INVALID_VALUE;
    pool->is_destroyed = true;
    frees_collect_all(pool);
    pool_note_activity(pool);
    pool_release_excess(pool);
    pools_finish_shrinking();
    return CUDA_SUCCESS;
}

CUresult api_cuDeviceGetDefaultMemPool(CUmemoryPool *handle, CUdevice device)
{
    if (!handle || !device_find(device))
        return handle ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_VALUE;
    CUresult status = defaults[device] ? CUDA_SUCCESS : create(device, 0, &defaults[device]);
    *handle = defaults[device];
    return status;
}

CUresult api_cuDeviceGetMemPool(CUmemoryPool *handle, CUdevice device)
{
    CUresult status = device_find(device) ? api_cuDeviceGetDefaultMemPool(handle, device)
                                          : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS && pool_find(chosen[device]))
        *handle = chosen[device];
    return status;
}

CUresult api_cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle)
{
    struct pool *pool;
    CUresult status = find_to_use(handle, &pool);
    if (status != CUDA_SUCCESS)
        return status;
    if (pool->device != device)
        return CUDA_ERROR_INVALID_VALUE;
    chosen[device] = handle;
    return CUDA_SUCCESS;
}

CUresult api_cuMemPoolTrimTo(CUmemoryPool handle, size_t keep)
{
    struct pool *pool;
    CUresult status = find_to_use(handle, &pool);
    if (status != CUDA_SUCCESS)
        return status;
    frees_collect_all(pool);
    pool_trim_to(pool, keep);
    pools_finish_shrinking();
    return CUDA_SUCCESS;
}

static bool is_policy(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

static CUresult find_attribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                               const void *value, struct pool **pool)
{
    CUresult status = find_to_use(handle, pool);
    bool is_valid = value && attribute && (size_t)attribute < COUNT_OF((*pool)->attributes);
    return status == CUDA_SUCCESS && !is_valid ? CUDA_ERROR_INVALID_VALUE : status;
}

static size_t size_of(CUmemPool_attribute attribute)
{
    return is_policy(attribute) ? sizeof(int) : sizeof(uint64_t);
}

CUresult api_cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    struct pool *pool;
    CUresult status = find_attribute(handle, attribute, value, &pool);
    if (status == CUDA_SUCCESS)
        memcpy(value, &pool->attributes[attribute], size_of(attribute));
    return status;
}

CUresult api_cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    struct pool *pool;
    CUresult status = find_attribute(handle, attribute, value, &pool);
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t wanted = 0;
    memcpy(&wanted, value, size_of(attribute));
    /* A high watermark can only be reset, to its current figure, and that not even so. */
    bool is_mark = attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
                   attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && (!is_mark || wanted))
        return CUDA_ERROR_INVALID_VALUE;
    pool->attributes[attribute] = is_policy(attribute) ? wanted != 0 : wanted;
    if (is_mark)
        pool_count(pool, attribute - 1, 0);
    pool_note_activity(pool);
    return CUDA_SUCCESS;
}

/* There is no peer access, so only a pool's own device reaches it. */
static CUresult check_access(const struct pool *pool, const CUmemAccessDesc *access)
{
    if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!device_find(access->location.id))
        return CUDA_ERROR_INVALID_DEVICE;
    if (access->location.id != pool->device)
        return access->flags ? CUDA_ERROR_PEER_ACCESS_UNSUPPORTED : CUDA_SUCCESS;
    if (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        return CUDA_SUCCESS;
    return access->flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_DEVICE;
}

CUresult api_cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *accesses, size_t count)
{
    struct pool *pool;
    CUresult status = find_to_use(handle, &pool);
    if (status == CUDA_SUCCESS && !accesses)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = check_access(pool, &accesses[i]);
    return status;
}

CUresult api_cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool handle,
                                CUmemLocation *location)
{
    struct pool *pool;
    CUresult status = find_to_use(handle, &pool);
    if (status != CUDA_SUCCESS)
        return status;
    if (!flags || !location || !location->type || location->type > CU_MEM_LOCATION_TYPE_HOST_NUMA)
        return CUDA_ERROR_INVALID_VALUE;
    bool is_device = location->type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (is_device && !device_find(location->id))
        return CUDA_ERROR_INVALID_VALUE;
    *flags = is_device && location->id == pool->device ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                       : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}
