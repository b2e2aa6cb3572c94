/* The host memory that a context's open captures take. */
#pragma once

#include "host/worker/accounting/quota.h"

/* What a driver is taken to keep for each node, beside a kernel's parameters. */
#define GRAPH_NODE_COST KIB

struct capture_cost {
    uint64_t size;
    struct charge charge;
    bool has_overflowed; /* so the captures fail */
};

CUresult capture_cost_add(struct capture_cost *cost, uint64_t size);
void capture_cost_clear(struct capture_cost *cost);
