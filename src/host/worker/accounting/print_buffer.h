/* All that a device's printf buffer holds may have to wait in the outbox, and so is charged. */
#pragma once

#include "host/worker/core/call.h"

/* From any thread. A size of 0 stands for the usual one. */
CUresult print_buffer_charge(struct call *call, CUdevice device, uint64_t size);
