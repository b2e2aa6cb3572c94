/* The calls that make, ask about and wait for streams. */
#pragma once

#include <cuda.h>

/* A sync that is part of another call, which other streams' captures do not forbid. */
CUresult stream_wait(CUstream handle);
