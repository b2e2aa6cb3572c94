/* What the driver's exported functions, and their implementations, need. */
#pragma once

#include "guest/core/entry.h"
#include "guest/extension.h"
#include "implemented.h"
#include "protocol/extension.h"

static inline CUresult refuse(CUresult status)
{
    return status;
}
