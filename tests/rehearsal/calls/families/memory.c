/* Allocating, registering and freeing memory. */
#include "buffers.h"

static int free_device(const struct object *buffer)
{
    return cuMemFree((CUdeviceptr)buffer->value);
}

static int free_pinned(const struct object *buffer)
{
    return cuMemFreeHost(buffer->value);
}

static int unregister(const struct object *buffer)
{
    return cuMemHostUnregister(buffer->value);
}

KIND(DEVICE, "device", free_device);
KIND(MANAGED, "managed", free_device);
KIND(PINNED, "pinned", free_pinned);
KIND(REGISTERED, "registered", unregister);

/* The start of such a buffer, or else a place inside one, or a buffer of another kind. */
static void *freed(enum kind kinds)
{
    switch (wrong(2)) {
    case 1:
        say("inside");
        return (char *)pick(kinds, NULL)->value + 1;
    case 2:
        return pick((DEVICE | PINNED | PAGEABLE | MAPPED) & ~kinds, NULL)->value +
               (kinds == REGISTERED && picked(PAGEABLE)->kind ? picked(PAGEABLE)->size : 0);
    default:
        return ending(kinds);
    }
}

static void show_pool_use(void *unused)
{
    (void)unused;
    CUmemoryPool pool;
    uint64_t used;
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    say("used:%zu", (size_t)used);
}

static void *freed_on_device(void)
{
    void *start = freed(DEVICE | POOLED | MANAGED);
    if (picked(POOLED)->kind)
        on_success(show_pool_use, NULL);
    return start;
}

/* It may be larger than any memory, as it takes none until it is touched. */
static size_t managed_size(void)
{
    size_t size = new_size();
    if (size == HUGE_SIZE)
        drop_step();
    return size;
}

static size_t row_width(void)
{
    size_t width = value(GOOD(1, 512, 600), BAD(0, HUGE_SIZE, WRAPPING_SIZE));
    model()->size = align_up(width, 512);
    return width;
}

static size_t row_count(void)
{
    size_t count = value(GOOD(1, 3, 8), BAD(0, HUGE_SIZE));
    model()->size *= count;
    return count;
}

static void show_volume(void *data)
{
    const struct cudaPitchedPtr *volume = data;
    say("%zu %zu %zu", volume->pitch, volume->xsize, volume->ysize);
}

/* Its first member is the pointer. */
static struct cudaPitchedPtr *new_volume(void)
{
    struct cudaPitchedPtr *volume = made_in(DEVICE, sizeof *volume);
    if (volume)
        on_success(show_volume, volume);
    return volume;
}

static struct cudaExtent volume_extent(void)
{
    size_t width = row_width(), height = row_count(), depth = row_count();
    return (struct cudaExtent){width, height, depth};
}

static void adopt_registered(void *unused)
{
    (void)unused;
    say("%s", object_add(*model())->name);
}

static void *registered_start(void)
{
    if (wrong(1))
        return one_in(2) ? (say("NULL"), NULL) : pick(DEVICE | PINNED | MANAGED, NULL)->value;
    struct object *pageable = pick(PAGEABLE, NULL);
    size_t offset = among(CHOICES(0, 0, 8192, 65536, 100));
    say("+%zu", offset);
    *model() = (struct object){REGISTERED, .value = pageable->value + offset, .parent = pageable};
    on_success(adopt_registered, NULL);
    return model()->value;
}

static size_t registered_size(void)
{
    return model()->size = model()->kind ? value(GOOD(4096, 65536, 1000), BAD(0)) : said(1);
}

#define HOST_FLAGS flags(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)
#define REGISTER_FLAGS \
    flags(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_IOMEMORY)
#define MANAGED_FLAGS value(GOOD(CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST), BAD(0, 3, 4))

CALL(OFTEN, cuMemAlloc, made(DEVICE), new_size());
CALL(OFTEN, cudaMalloc, made(DEVICE), new_size());
CALL(USUAL, cuMemAllocPitch, made(DEVICE), OUT(size_t), row_width(), row_count(),
     value(GOOD(4, 8, 16), BAD(0, 1, 32)));
CALL(USUAL, cudaMallocPitch, made(DEVICE), OUT(size_t), row_width(), row_count());
CALL(USUAL, cudaMalloc3D, new_volume(), volume_extent());
CALL(USUAL, cuMemAllocManaged, made(MANAGED), managed_size(), MANAGED_FLAGS);
CALL(USUAL, cudaMallocManaged, made(MANAGED), managed_size(), MANAGED_FLAGS);
CALL(USUAL, cuMemFree, (CUdeviceptr)freed_on_device());
CALL(USUAL, cudaFree, freed_on_device());
CALL(RARE, cuMemGetInfo, OUT_HIDDEN(size_t), OUT_BY_MODEL(size_t));
CALL(RARE, cudaMemGetInfo, OUT_HIDDEN(size_t), OUT_BY_MODEL(size_t));

CALL(USUAL, cuMemAllocHost, made(PINNED), new_size());
CALL(USUAL, cuMemHostAlloc, made(PINNED), new_size(), HOST_FLAGS);
CALL(USUAL, cudaMallocHost, made(PINNED), new_size());
CALL(USUAL, cudaHostAlloc, made(PINNED), new_size(), HOST_FLAGS);
CALL(USUAL, cuMemFreeHost, freed(PINNED));
CALL(USUAL, cudaFreeHost, freed(PINNED));
CALL(USUAL, cuMemHostRegister, registered_start(), registered_size(), REGISTER_FLAGS);
CALL(USUAL, cudaHostRegister, registered_start(), registered_size(), REGISTER_FLAGS);
CALL(USUAL, cuMemHostUnregister, freed(REGISTERED));
CALL(USUAL, cudaHostUnregister, freed(REGISTERED));
