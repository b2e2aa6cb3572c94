/* Arguments that several families share: the shapes of copies, fills and launches. */
#pragma once

#include "buffers.h"

/* Rows that fit the step's places, unless the argument is to go wrong. The width is in bytes. */
struct box {
    size_t pitch, width, height, depth;
    size_t slice_height;
};

/* Draws one and says it. The step's other arguments take their parts from the_box. */
struct box *draw_box(size_t element_size, bool has_depth);
extern struct box the_box;

/* The direction from the step's last buffer to its first, or the default, or a wrong one. */
enum cudaMemcpyKind direction(void);

CUDA_MEMCPY2D *driver_copy_2d(void);
CUDA_MEMCPY3D *driver_copy_3d(void);
struct cudaMemcpy3DParms *runtime_copy_3d(void);

/* A kernel of the runtime's, and a function or kernel of the driver's. */
const void *kernel(void);
CUfunction function(void);

unsigned grid_size(int axis);
unsigned block_size(int axis);
dim3 grid(void);
dim3 block(void);
unsigned shared_size(void);

/* Values that suit any of the kernels. */
void **kernel_arguments(void);
