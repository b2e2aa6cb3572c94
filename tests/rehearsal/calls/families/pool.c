/* Stream-ordered allocation. */
#include "buffers.h"
#include "streams.h"

static int destroy(const struct object *pool)
{
    return cuMemPoolDestroy(pool->value);
}

static int free_pooled(const struct object *buffer)
{
    return cuMemFreeAsync((CUdeviceptr)buffer->value, NULL) || cuCtxSynchronize();
}

KIND(POOLED, "pooled", free_pooled);
KIND(POOL, "pool", destroy);

static void *properties(void)
{
    CUmemPoolProps *drawn = scratch(sizeof *drawn);
    drawn->allocType = value(GOOD(CU_MEM_ALLOCATION_TYPE_PINNED), BAD(0, 100));
    drawn->location.type = value(GOOD(CU_MEM_LOCATION_TYPE_DEVICE), BAD(0, 100));
    drawn->location.id = device();
    drawn->maxSize = value(GOOD(0, 1 << 30), BAD(HUGE_SIZE));
    return or_null(drawn);
}

static void *place(void)
{
    CUmemLocation *drawn = scratch(sizeof *drawn);
    drawn->type = value(GOOD(CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST), BAD(0, 100));
    drawn->id = device();
    return drawn;
}

static void *access_right(void)
{
    CUmemAccessDesc *drawn = scratch(sizeof *drawn);
    drawn->location = *(CUmemLocation *)place();
    drawn->flags = value(GOOD(CU_MEM_ACCESS_FLAGS_PROT_READWRITE), BAD(0, 1, 2));
    return drawn;
}

/* NVIDIA's driver looks for NULL here with some locations, and crashes with others. */
static void *out_rights(void)
{
    void *room = output(SHOWN, sizeof(CUmemAccess_flags));
    if (!room)
        drop_step();
    return room;
}

/* NVIDIA's driver corrupts its heap if the last block of a destroyed pool is freed later. */
static void *destroyed(void)
{
    void *pool = ending(POOL), *owner;
    for (struct object *each = NULL; (each = object_after(each, POOLED));)
        if (!cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                   (CUdeviceptr)each->value) &&
            owner == pool)
            drop_step();
    return pool;
}

static CUstream allocating_stream(void)
{
    CUstream drawn = stream();
    if (is_capturing(drawn))
        topic("allocation-nodes");
    return drawn;
}

static void *freed(void)
{
    return wrong(1) ? (say("inside"), (char *)pick(POOLED, NULL)->value + 1)
                    : ending(POOLED | DEVICE);
}

/* How much a pool sets aside is its own affair. */
static void *out_attribute(void)
{
    return output(model()->detail == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
                          model()->detail == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH
                      ? HIDDEN
                      : SHOWN,
                  sizeof(uint64_t));
}

static void restore_default_pool(void)
{
    CUmemoryPool pool;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuDeviceSetMemPool(0, pool));
    MUST(cuMemPoolTrimTo(pool, 0));
    for (int i = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
         i <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; i++)
        MUST(cuMemPoolSetAttribute(pool, i, &(uint64_t){i != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD}));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){0}));
}

/* It outlasts a reset. */
__attribute__((constructor)) static void arrange_restoring(void)
{
    at_sequence_start(restore_default_pool);
}

#define ATTRIBUTE (model()->detail = between(1, CU_MEMPOOL_ATTR_USED_MEM_HIGH, BAD(0, 100)))
#define SETTING never_null(GIVEN(uint64_t, value(GOOD(0, 1), NEVER_BAD)))
#define KEPT value(GOOD(0, 4096, HUGE_SIZE), NEVER_BAD)

CALL(USUAL, cuMemAllocAsync, made(POOLED), new_size(), allocating_stream());
CALL(USUAL, cudaMallocAsync, made(POOLED), new_size(), allocating_stream());
CALL(USUAL, cuMemAllocFromPoolAsync, made(POOLED), new_size(), handle(POOL), allocating_stream());
CALL(USUAL, cudaMallocFromPoolAsync, made(POOLED), new_size(), handle(POOL), allocating_stream());
CALL(USUAL, cuMemFreeAsync, (CUdeviceptr)freed(), allocating_stream());
CALL(USUAL, cudaFreeAsync, freed(), allocating_stream());

CALL(RARE, cuMemPoolCreate, made(POOL), properties());
CALL(RARE, cudaMemPoolCreate, made(POOL), properties());
CALL(RARE, cuMemPoolDestroy, destroyed());
CALL(RARE, cudaMemPoolDestroy, destroyed());
CALL(RARE, cuMemPoolTrimTo, handle(POOL), KEPT);
CALL(RARE, cudaMemPoolTrimTo, handle(POOL), KEPT);
CALL(USUAL, cuMemPoolGetAttribute, handle(POOL), ATTRIBUTE, out_attribute());
CALL(USUAL, cudaMemPoolGetAttribute, handle(POOL), ATTRIBUTE, out_attribute());
CALL(RARE, cuMemPoolSetAttribute, handle(POOL), ATTRIBUTE, SETTING);
CALL(RARE, cudaMemPoolSetAttribute, handle(POOL), ATTRIBUTE, SETTING);
CALL(RARE, cuMemPoolSetAccess, handle(POOL), access_right(), 1);
CALL(RARE, cudaMemPoolSetAccess, handle(POOL), access_right(), 1);
CALL(RARE, cuMemPoolGetAccess, out_rights(), handle(POOL), or_null(place()));
CALL(RARE, cudaMemPoolGetAccess, out_rights(), handle(POOL), or_null(place()));

CALL(RARE, cuDeviceGetDefaultMemPool, found(POOL, 0), device());
CALL(RARE, cudaDeviceGetDefaultMemPool, found(POOL, 0), device());
CALL(RARE, cuDeviceGetMemPool, out_handle(POOL), device());
CALL(RARE, cudaDeviceGetMemPool, out_handle(POOL), device());
CALL(RARE, cuDeviceSetMemPool, device(), handle(POOL));
CALL(RARE, cudaDeviceSetMemPool, device(), handle(POOL));
