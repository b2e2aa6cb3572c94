/*
 * Device memory of the worker's own, for the length of one call: charged, cleared, and at a secret
 * place. Dispatcher only, and one at a time.
 */
#pragma once

#include "host/worker/accounting/quota.h"

struct private_memory {
    CUdeviceptr address;
    struct charge charge;
};

/* On the device of the call's context, which has just passed the gate. */
CUresult private_memory_take(struct call *call, uint64_t size, struct private_memory *memory);

/* The work that uses it must be done. */
void private_memory_give_back(struct private_memory *memory);
