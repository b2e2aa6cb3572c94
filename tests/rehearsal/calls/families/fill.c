/* Fills. */
#include "shapes.h"
#include "streams.h"

#define FILLABLE (ON_DEVICE | PINNED)

static CUdeviceptr place_for(size_t element_size)
{
    CUdeviceptr place = TARGET(FILLABLE);
    if (element_size == 1 || room() < 8 || !wrong(1))
        return place;
    say("+1");
    limit_room(room() - 1);
    return place + 1;
}

static struct cudaPitchedPtr volume(void)
{
    void *place = target(FILLABLE);
    const struct box *box = draw_box(1, true);
    return (struct cudaPitchedPtr){place, box->pitch, box->width, box->slice_height};
}

#define PATTERN said(below(UINT32_MAX))
#define LINE(size) place_for(size), PATTERN, length(size)
#define ROWS(size) \
    place_for(size), draw_box(size, false)->pitch, PATTERN, the_box.width / (size), the_box.height
#define RUNTIME_ROWS \
    target(FILLABLE), draw_box(1, false)->pitch, PATTERN, the_box.width, the_box.height
#define EXTENT ((struct cudaExtent){the_box.width, the_box.height, the_box.depth})

CALL(RARE, cuMemsetD8, LINE(1));
CALL(RARE, cuMemsetD16, LINE(2));
CALL(RARE, cuMemsetD32, LINE(4));
CALL(USUAL, cuMemsetD8Async, LINE(1), stream());
CALL(USUAL, cuMemsetD16Async, LINE(2), stream());
CALL(USUAL, cuMemsetD32Async, LINE(4), stream());
CALL(RARE, cuMemsetD2D8, ROWS(1));
CALL(RARE, cuMemsetD2D16, ROWS(2));
CALL(RARE, cuMemsetD2D32, ROWS(4));
CALL(USUAL, cuMemsetD2D8Async, ROWS(1), stream());
CALL(USUAL, cuMemsetD2D16Async, ROWS(2), stream());
CALL(USUAL, cuMemsetD2D32Async, ROWS(4), stream());

CALL(USUAL, cudaMemset, target(FILLABLE), PATTERN, length(1));
CALL(USUAL, cudaMemsetAsync, target(FILLABLE), PATTERN, length(1), stream());
CALL(USUAL, cudaMemset2D, RUNTIME_ROWS);
CALL(USUAL, cudaMemset2DAsync, RUNTIME_ROWS, stream());
CALL(USUAL, cudaMemset3D, volume(), PATTERN, EXTENT);
CALL(USUAL, cudaMemset3DAsync, volume(), PATTERN, EXTENT, stream());
