/* Goes past the limit that its argument names, and then shows that it can still work. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

static void print_result(CUresult status)
{
    const char *name = "unknown";
    cuGetErrorName(status, &name);
    puts(name);
}

static CUresult open_context(void)
{
    CUcontext context;
    CUresult status = cuInit(0);
    return status == CUDA_SUCCESS ? cuCtxCreate(&context, NULL, 0, 0) : status;
}

static CUresult create_events(void)
{
    CUevent last = NULL, next;
    CUresult status;
    unsigned count = 0;
    for (; (status = cuEventCreate(&next, 0)) == CUDA_SUCCESS; count++)
        last = next;
    printf("%u\n", count);
    cuEventDestroy(last);
    return status;
}

/* A fatbin's header, and that of its one entry of PTX for sm_75. The rest need not be there. */
static CUresult load_fatbin(uint64_t size, uint64_t flags, uint64_t unpacked_size)
{
    const uint64_t words[] = {UINT64_C(0x00100001BA55ED50),
                              64 + size,
                              1 | UINT64_C(64) << 32,
                              size,
                              0,
                              UINT64_C(75) << 32,
                              0,
                              flags,
                              0,
                              unpacked_size};
    CUmodule module;
    return cuModuleLoadData(&module, words);
}

static CUresult start_with_no_descriptors(void)
{
    int first = dup(STDOUT_FILENO);
    while (dup(STDOUT_FILENO) >= 0)
        continue;
    CUresult status = cuInit(0);
    close(first);
    print_result(cuInit(0));
    close(first + 1);
    return open_context() == CUDA_SUCCESS ? status : CUDA_ERROR_UNKNOWN;
}

int main(int argc, char **argv)
{
    const char *limit = argc == 2 ? argv[1] : "";
    if (!strcmp(limit, "descriptors"))
        print_result(start_with_no_descriptors());
    else if (open_context() != CUDA_SUCCESS)
        return EXIT_FAILURE;
    else if (!strcmp(limit, "handles"))
        print_result(create_events());
    else if (!strcmp(limit, "module"))
        print_result(load_fatbin(GIB, 0, 0));
    else if (!strcmp(limit, "unpacked"))
        print_result(load_fatbin(0, 0x8000, GIB + 1));
    CUevent event;
    CUresult status = cuEventCreate(&event, 0);
    print_result(status == CUDA_SUCCESS ? cuCtxSynchronize() : status);
    return EXIT_SUCCESS;
}
