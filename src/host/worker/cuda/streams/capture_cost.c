#include "host/worker/cuda/streams/capture_cost.h"

/* So that the ledger is not locked for each node. */
#define STEP (256 * KIB)

CUresult capture_cost_add(struct capture_cost *cost, uint64_t size)
{
    CUresult status = charge_set(NULL, &cost->charge, align_up(cost->size + size, STEP));
    if (status == CUDA_SUCCESS)
        cost->size += size;
    else
        cost->has_overflowed = true;
    return status;
}

void capture_cost_clear(struct capture_cost *cost)
{
    charge_force(&cost->charge, 0);
    *cost = (struct capture_cost){0};
}
