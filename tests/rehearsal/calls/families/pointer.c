/* What a pointer is, and advice about managed memory. */
#include "buffers.h"
#include "streams.h"

static void say_place(const void *place, bool is_exact)
{
    const struct object *buffer = picked(MEMORY);
    ptrdiff_t offset = (const char *)place - (const char *)buffer->value;
    if (!place)
        say("NULL");
    else if (!is_exact)
        say("somewhere");
    else
        say("%s%+td", buffer->name, offset);
}

/* A device may know registered memory by another address. */
static void show_device_place(void *room)
{
    say_place(*(void **)room, !(picked(MEMORY)->kind & (REGISTERED | PAGEABLE)));
}

static void *out_device_place(void)
{
    return output_for(show_device_place, sizeof(void *));
}

static void *any_place(void)
{
    return source(MEMORY);
}

struct pointer_query {
    CUpointer_attribute attribute;
    void *room;
};

static struct pointer_query query;

static void show_attribute(void *unused)
{
    (void)unused;
    void *pointer = *(void **)query.room;
    switch (query.attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        say_handle(pointer, CONTEXT);
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        say_handle(pointer, POOL);
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        show_device_place(query.room);
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        say_place(pointer, true);
        break;
    default:
        say("%#zx", (size_t)pointer);
    }
}

static void *out_attribute(void)
{
    query.room = or_null(scratch(64));
    if (query.room)
        on_success(show_attribute, NULL);
    return query.room;
}

static CUpointer_attribute pointer_attribute(void)
{
    return query.attribute = value(
               GOOD(CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                    CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                    CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                    CU_POINTER_ATTRIBUTE_MAPPED, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                    CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
                    CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
                    CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE),
               BAD(0, 1000));
}

static void show_pointer(void *data)
{
    struct cudaPointerAttributes *attributes = data;
    say("type:%d device:%d", attributes->type, attributes->device);
    show_device_place(&attributes->devicePointer);
    say_place(attributes->hostPointer, true);
}

static struct cudaPointerAttributes *out_pointer(void)
{
    return output_for(show_pointer, sizeof(struct cudaPointerAttributes));
}

static void show_start(void *room)
{
    say_place(*(void **)room, true);
}

static CUdeviceptr *out_start(void)
{
    return output_for(show_start, sizeof(void *));
}

/* CUDA forbids attaching to the legacy stream alone, and checks only one of its two names. */
static unsigned attach_flags(void)
{
    unsigned drawn = value(GOOD(1, 2, 4), BAD(3, 8));
    if (drawn == CU_MEM_ATTACH_SINGLE && used_stream() == CU_STREAM_LEGACY)
        undefined();
    return drawn;
}

static CUmemLocation location(void)
{
    CUmemLocationType type =
        value(GOOD(CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST), BAD(0, 100));
    return (CUmemLocation){type, type == CU_MEM_LOCATION_TYPE_DEVICE ? device() : 0};
}

static struct cudaMemLocation runtime_location(void)
{
    CUmemLocation drawn = location();
    return (struct cudaMemLocation){(enum cudaMemLocationType)drawn.type, drawn.id};
}

/* A small buffer is portable if the block that the driver cut it from is. */
#define OUT_FLAGS out_bits(~CU_MEMHOSTALLOC_PORTABLE)
#define ADVICE between(1, 6, BAD(0, 7))

CALL(RARE, cuMemHostGetFlags, OUT_FLAGS, source(PINNED | REGISTERED));
CALL(RARE, cudaHostGetFlags, OUT_FLAGS, source(PINNED | REGISTERED));
CALL(RARE, cuMemHostGetDevicePointer, out_device_place(), source(PINNED | REGISTERED | MANAGED),
     flags(0));
CALL(RARE, cudaHostGetDevicePointer, out_device_place(), source(PINNED | REGISTERED | MANAGED),
     flags(0));

CALL(OFTEN, cuPointerGetAttribute, out_attribute(), pointer_attribute(), (CUdeviceptr)any_place());
CALL(USUAL, cuPointerGetAttributes, said(1), GIVEN(CUpointer_attribute, pointer_attribute()),
     GIVEN(void *, out_attribute()), (CUdeviceptr)any_place());
CALL(USUAL, cuPointerSetAttribute, GIVEN(unsigned, between(0, 1, NEVER_BAD)),
     value(GOOD(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS), BAD(0, CU_POINTER_ATTRIBUTE_BUFFER_ID)),
     (CUdeviceptr)any_place());
CALL(USUAL, cudaPointerGetAttributes, out_pointer(), any_place());
CALL(USUAL, cuMemGetAddressRange, out_start(), OUT(size_t), (CUdeviceptr)any_place());

CALL(RARE, cuMemAdvise, SOURCE(MANAGED), length(1), ADVICE, location());
CALL(RARE, cudaMemAdvise, source(MANAGED), length(1), ADVICE, runtime_location());
CALL(RARE, cuMemPrefetchAsync, SOURCE(MANAGED), length(1), location(), flags(0), stream());
CALL(RARE, cudaMemPrefetchAsync, source(MANAGED), length(1), runtime_location(), flags(0),
     stream());
CALL(RARE, cuStreamAttachMemAsync, stream(), SOURCE(MANAGED), length(1), attach_flags());
CALL(RARE, cudaStreamAttachMemAsync, stream(), source(MANAGED), length(1), attach_flags());
