/*
 * Some libraries store zeros by copying them from inside a handle, and other values from their
 * stack. A graph repeats that copy after its source is gone, and would hand the guest whatever lay
 * there by then. A copy to a library's stack would let the guest write there.
 */
#pragma once

#include "host/worker/core/call.h"

/*
 * Gives a handle's zeros a lasting source, and fails if the graph would read a stack or write the
 * worker's memory. A library keeps the sources of its other uploads with the graph.
 */
CUresult stray_copies_disarm(struct call *call, CUgraph graph);
