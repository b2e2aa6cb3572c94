/* Copies. */
#include "context.h"
#include "kernels.h"
#include "shapes.h"
#include "streams.h"

static const void *symbol(void)
{
    unsigned way = wrong(2), index = below(2);
    say(way == 1 ? "NULL" : way ? "no-symbol" : index ? "constants" : "table");
    limit_room(VARIABLE_SIZE / 2);
    uses_default_stream();
    return way == 1 ? NULL : way ? (const void *)&the_box : variable_symbol(index);
}

static size_t symbol_length(void)
{
    return value(GOOD(room(), 1 + below(room())), BAD(0));
}

static size_t symbol_offset(void)
{
    return value(GOOD(0, 3, VARIABLE_SIZE / 2), BAD(VARIABLE_SIZE));
}

/* Nothing checks a queued copy against its symbol's size. */
static size_t queued_offset(void)
{
    size_t offset = symbol_offset();
    if (offset == VARIABLE_SIZE)
        undefined();
    return offset;
}

static enum cudaMemcpyKind symbol_direction(enum cudaMemcpyKind with_host)
{
    return value(
        GOOD(place_kind(0) & ON_DEVICE ? cudaMemcpyDeviceToDevice : with_host, cudaMemcpyDefault),
        BAD(cudaMemcpyHostToHost, 3 - with_host, 5));
}

static struct cudaMemcpy3DPeerParms *peer_copy_3d(void)
{
    void *to = target(DEVICE);
    int to_device = device();
    void *from = source(DEVICE);
    int from_device = device();
    const struct box *box = draw_box(1, true);
    return GIVEN(
        struct cudaMemcpy3DPeerParms, .srcPtr = {from, box->pitch, box->width, box->slice_height},
        .srcDevice = from_device, .dstPtr = {to, box->pitch, box->width, box->slice_height},
        .dstDevice = to_device, .extent = {box->width, box->height, box->depth});
}

/* The target's pitch comes before the source is known, so this is drawn with the target. */
static void *next_source;

static void *both_places(void)
{
    void *to = target(MEMORY);
    next_source = source(MEMORY);
    return to;
}

#define ROWS                                                                             \
    both_places(), draw_box(1, false)->pitch, next_source, the_box.pitch, the_box.width, \
        the_box.height, direction()

CALL(USUAL, cuMemcpy, TARGET(MEMORY), SOURCE(MEMORY), length(1));
CALL(USUAL, cuMemcpyAsync, TARGET(MEMORY), SOURCE(MEMORY), length(1), stream());
CALL(USUAL, cuMemcpyHtoD, TARGET(ON_DEVICE), source(ON_HOST), length(1));
CALL(USUAL, cuMemcpyHtoDAsync, TARGET(ON_DEVICE), source(ON_HOST), length(1), stream());
CALL(USUAL, cuMemcpyDtoH, target(ON_HOST), SOURCE(ON_DEVICE), length(1));
CALL(USUAL, cuMemcpyDtoHAsync, target(ON_HOST), SOURCE(ON_DEVICE), length(1), stream());
CALL(USUAL, cuMemcpyDtoD, TARGET(ON_DEVICE), SOURCE(ON_DEVICE), length(1));
CALL(USUAL, cuMemcpyDtoDAsync, TARGET(ON_DEVICE), SOURCE(ON_DEVICE), length(1), stream());
CALL(OFTEN, cudaMemcpy, target(MEMORY), source(MEMORY), length(1), direction());
CALL(OFTEN, cudaMemcpyAsync, target(MEMORY), source(MEMORY), length(1), direction(), stream());

CALL(USUAL, cuMemcpy2D, driver_copy_2d());
CALL(USUAL, cuMemcpy2DUnaligned, driver_copy_2d());
CALL(USUAL, cuMemcpy2DAsync, driver_copy_2d(), stream());
CALL(USUAL, cudaMemcpy2D, ROWS);
CALL(USUAL, cudaMemcpy2DAsync, ROWS, stream());
CALL(USUAL, cuMemcpy3D, driver_copy_3d());
CALL(USUAL, cuMemcpy3DAsync, driver_copy_3d(), stream());
CALL(USUAL, cudaMemcpy3D, runtime_copy_3d());
CALL(USUAL, cudaMemcpy3DAsync, runtime_copy_3d(), stream());

CALL(RARE, cuMemcpyPeer, TARGET(DEVICE), context(), SOURCE(DEVICE), context(), length(1));
CALL(RARE, cuMemcpyPeerAsync, TARGET(DEVICE), context(), SOURCE(DEVICE), context(), length(1),
     stream());
CALL(RARE, cudaMemcpyPeer, target(DEVICE), device(), source(DEVICE), device(), length(1));
CALL(RARE, cudaMemcpyPeerAsync, target(DEVICE), device(), source(DEVICE), device(), length(1),
     stream());
CALL(RARE, cudaMemcpy3DPeer, peer_copy_3d());
CALL(RARE, cudaMemcpy3DPeerAsync, peer_copy_3d(), stream());

CALL(RARE, cudaGetSymbolAddress, never_null(OUT_HIDDEN(void *)), symbol());
CALL(RARE, cudaGetSymbolSize, never_null(OUT(size_t)), symbol());
CALL(USUAL, cudaMemcpyToSymbol, symbol(), source(MEMORY), symbol_length(), symbol_offset(),
     symbol_direction(cudaMemcpyHostToDevice));
CALL(USUAL, cudaMemcpyToSymbolAsync, symbol(), source(MEMORY), symbol_length(), queued_offset(),
     symbol_direction(cudaMemcpyHostToDevice), stream());
CALL(USUAL, cudaMemcpyFromSymbol, target(MEMORY), symbol(), symbol_length(), symbol_offset(),
     symbol_direction(cudaMemcpyDeviceToHost));
CALL(USUAL, cudaMemcpyFromSymbolAsync, target(MEMORY), symbol(), symbol_length(), queued_offset(),
     symbol_direction(cudaMemcpyDeviceToHost), stream());
