/* Tells from the functions that a file defines whether it holds NVIDIA's runtime, and which. */
#pragma once

#include <string.h>

enum runtime_mark {
    MARK_RUNTIME = 1,
    MARK_ONLY_12 = 2,
    MARK_SINCE_12_8 = 4,
};

static inline unsigned runtime_mark(const char *function)
{
    if (!strcmp(function, "__cudaRegisterFatBinary"))
        return MARK_RUNTIME;
    if (!strcmp(function, "cudaGetDeviceProperties_v2"))
        return MARK_ONLY_12;
    return strcmp(function, "cudaLibraryLoadData") ? 0 : MARK_SINCE_12_8;
}

/* Takes the sum of the marks. Gives 0 for no runtime, or for one older than CUDA 12. */
static inline int runtime_major(unsigned marks)
{
    if (!(marks & MARK_RUNTIME))
        return 0;
    return marks & MARK_ONLY_12 ? 12 : marks & MARK_SINCE_12_8 ? 13 : 0;
}
