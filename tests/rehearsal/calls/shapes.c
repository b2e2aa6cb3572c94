#include "shapes.h"

#include "kernels.h"

struct box the_box;

struct box *draw_box(size_t element_size, bool has_depth)
{
    struct box *box = &the_box;
    box->pitch = among(CHOICES(8, 24, 512, 1000));
    size_t rows = min_u64(room() / box->pitch, 200);
    if (!rows)
        drop_step();
    box->depth = has_depth ? 1 + below(min_u64(rows, 3)) : 1;
    box->slice_height = 1 + below(rows / box->depth);
    box->height = one_in(2) ? box->slice_height : 1 + below(box->slice_height);
    box->width = one_in(3) ? box->pitch : (1 + below(box->pitch / element_size)) * element_size;
    switch (wrong(has_depth ? 8 : 6)) {
    case 1:
        box->width = 0;
        break;
    case 2:
        box->height = 0;
        break;
    case 3:
        box->pitch = box->width - element_size;
        break;
    case 4:
        box->pitch = 0;
        break;
    case 5:
        box->slice_height = box->height = room() / box->pitch + 2;
        if (!overrun_is_detected())
            drop_step();
        break;
    case 6:
        box->pitch = HUGE_SIZE;
        if (!overrun_is_detected())
            drop_step();
        break;
    case 7:
        box->depth = 0;
        break;
    case 8:
        box->slice_height = box->height - 1;
        break;
    default:
        break;
    }
    say("%zux%zux%zu in %zux%zu", box->width, box->height, box->depth, box->pitch,
        box->slice_height);
    return box;
}

enum cudaMemcpyKind direction(void)
{
    bool from_device = place_kind(1) & ON_DEVICE, to_device = place_kind(0) & ON_DEVICE;
    return value(GOOD(2 * from_device + to_device, cudaMemcpyDefault), BAD(5, -1));
}

static CUmemorytype memory_type(enum kind kind)
{
    CUmemorytype type = value(
        GOOD(kind & ON_DEVICE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_UNIFIED),
        BAD(0, 5));
    if (!type || type > CU_MEMORYTYPE_UNIFIED)
        undefined();
    return type;
}

/* Where in the box a copy starts, which makes what it copies smaller. */
static struct cudaPos draw_corner(struct box *box)
{
    struct cudaPos corner = {0};
    /* CUDA does not say where a later row is without a pitch. */
    if (one_in(3) && box->pitch)
        corner = (struct cudaPos){below(box->width), below(box->height), below(box->depth)};
    box->width -= corner.x;
    box->height -= corner.y;
    box->depth -= corner.z;
    say("from %zu,%zu,%zu", corner.x, corner.y, corner.z);
    return corner;
}

static CUDA_MEMCPY3D *driver_copy(bool has_depth)
{
    CUDA_MEMCPY3D *copy = scratch(sizeof *copy);
    copy->dstDevice = (CUdeviceptr)(copy->dstHost = target(MEMORY));
    copy->dstMemoryType = memory_type(place_kind(0));
    copy->srcDevice = (CUdeviceptr)(copy->srcHost = source(MEMORY));
    copy->srcMemoryType = memory_type(place_kind(1));
    struct box *box = draw_box(1, has_depth);
    struct cudaPos corner = draw_corner(box);
    copy->srcXInBytes = corner.x;
    copy->srcY = corner.y;
    copy->srcZ = corner.z;
    copy->srcPitch = copy->dstPitch = box->pitch;
    copy->srcHeight = copy->dstHeight = box->slice_height;
    copy->WidthInBytes = box->width;
    copy->Height = box->height;
    copy->Depth = box->depth;
    return copy;
}

CUDA_MEMCPY3D *driver_copy_3d(void)
{
    return or_null(driver_copy(true));
}

CUDA_MEMCPY2D *driver_copy_2d(void)
{
    const CUDA_MEMCPY3D *c = driver_copy(false);
    return GIVEN(CUDA_MEMCPY2D, c->srcXInBytes, c->srcY, c->srcMemoryType, c->srcHost, c->srcDevice,
                 NULL, c->srcPitch, 0, 0, c->dstMemoryType, c->dstHost, c->dstDevice, NULL,
                 c->dstPitch, c->WidthInBytes, c->Height);
}

struct cudaMemcpy3DParms *runtime_copy_3d(void)
{
    struct cudaMemcpy3DParms *copy = scratch(sizeof *copy);
    void *to = target(MEMORY);
    void *from = source(MEMORY);
    copy->kind = direction();
    struct box *box = draw_box(1, true);
    copy->dstPos = draw_corner(box);
    copy->dstPtr = (struct cudaPitchedPtr){to, box->pitch, box->width, box->slice_height};
    copy->srcPtr = (struct cudaPitchedPtr){from, box->pitch, box->width, box->slice_height};
    copy->extent = (struct cudaExtent){box->width, box->height, box->depth};
    return or_null(copy);
}

const void *kernel(void)
{
    static const struct {
        const char *name;
        const void *address;
    } kernels[] = {{"bare", bare},
                   {"with_arguments", with_arguments},
                   {"narrow", narrow},
                   {"NULL", NULL},
                   {"no-kernel", kernel}};
    unsigned way = wrong(2), index = way ? 2 + way : below(3);
    say("%s", kernels[index].name);
    return kernels[index].address;
}

CUfunction function(void)
{
    return handle(one_in(4) ? KERNEL_HANDLE : FUNCTION);
}

unsigned grid_size(int axis)
{
    return value(GOOD(1, 1, 2), BAD(0, axis ? 65536 : UINT32_C(1) << 31));
}

unsigned block_size(int axis)
{
    return axis ? value(GOOD(1, 1, 2), BAD(0, axis == 1 ? 1025 : 65))
                : value(GOOD(1, 32, 100, 256), BAD(0, 1025));
}

static dim3 draw_axes(unsigned (*draw)(int))
{
    unsigned x = draw(0), y = draw(1), z = draw(2);
    return (dim3){x, y, z};
}

dim3 grid(void)
{
    return draw_axes(grid_size);
}

dim3 block(void)
{
    return draw_axes(block_size);
}

unsigned shared_size(void)
{
    return value(GOOD(0, 0, 100, 48 * KIB), BAD(48 * KIB + 1, MIB));
}

void **kernel_arguments(void)
{
    static uint64_t values[] = {1, 2, 3};
    static void *arguments[] = {&values[0], &values[1], &values[2]};
    say("arguments");
    return or_null(arguments);
}
