/*
 * Some libraries store a constant by copying it from their stack, or from inside a handle. A graph
 * repeats that copy after its source is gone, and would hand the guest whatever lay there by then.
 */
#pragma once

#include <cuda.h>

/* Has each such copy read zeros. A library keeps the sources of its longer ones with the graph. */
CUresult stray_copies_disarm(CUgraph graph);
