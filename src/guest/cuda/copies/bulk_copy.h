/* Copies between the device and ordinary memory, pipelined in pieces through the bulk area. */
#pragma once

#include "guest/core/stream.h"

/* Returns when the copy is complete. It gives up the lock meanwhile. */
CUresult bulk_copy(CUstream stream, const struct rows *device, const struct rows *host,
                   bool is_upload);
