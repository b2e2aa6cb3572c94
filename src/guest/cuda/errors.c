/* The names and descriptions of the driver's errors. */
#include "guest/cuda/entry.h"

static CUresult give(const char **output, const char *text)
{
    if (output)
        *output = text;
    return output && text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult bare_cuGetErrorName(CUresult status, const char **name)
{
    return give(name, status_name(status));
}

CUresult bare_cuGetErrorString(CUresult status, const char **text)
{
    return give(text, status_text(status));
}
