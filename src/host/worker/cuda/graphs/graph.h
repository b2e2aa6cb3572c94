/* Stream capture, graphs and executable graphs, which count against the host memory quota. */
#pragma once

#include "host/worker/cuda/streams/stream.h"

/* What a driver is taken to keep for each node, beside a kernel's parameters. */
#define GRAPH_NODE_COST KIB

/* Charges for work, if the stream is under capture. After a failure that capture fails too. */
CUresult graph_charge_work(const struct stream *stream, uint64_t size);
