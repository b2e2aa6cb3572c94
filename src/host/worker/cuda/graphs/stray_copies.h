/*
 * Some libraries store a constant by copying it from their stack, or from inside a handle. A graph
 * repeats that copy after its source is gone, and would hand the guest whatever lay there by then.
 * A copy to a library's stack would let the guest write there.
 */
#pragma once

#include <cuda.h>

/*
 * Has each constant read as zeros, and fails if the graph would write the worker's memory. A
 * library keeps the sources of its other uploads with the graph.
 */
CUresult stray_copies_disarm(CUgraph graph);
