/*
 * soak_guest SEED PAUSE_MS: computes on the device and checks every word, round after round, until
 * its input ends. It prints a dot for each correct round, and what went wrong if anything does.
 */
#include <cuda.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK = 128,
    MOST_BLOCKS = 32,
    MOST_WORDS = BLOCK * MOST_BLOCKS,
    FACTOR = 2654435,

    EXIT_CALL_FAILED = 3,
    EXIT_WRONG_RESULT = 4,
};

static const char kernel[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".entry stir(.param .u64 words, .param .u32 factor, .param .u32 seed) {\n"
    "  .reg .b64 a; .reg .b32 b, n, t, i, v, f, s;\n"
    "  mov.u32 b, %ctaid.x; mov.u32 n, %ntid.x; mov.u32 t, %tid.x; mad.lo.u32 i, b, n, t;\n"
    "  ld.param.u64 a, [words]; ld.param.u32 f, [factor]; ld.param.u32 s, [seed];\n"
    "  mad.wide.u32 a, i, 4, a;\n"
    "  ld.global.u32 v, [a]; mad.lo.u32 v, v, f, s; st.global.u32 [a], v; ret;\n"
    "}\n";

static void check(CUresult status, const char *step)
{
    if (status == CUDA_SUCCESS)
        return;
    printf("\n%s failed with error %d\n", step, status);
    exit(EXIT_CALL_FAILED);
}

static uint32_t next_number(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

static void compute(CUfunction stir, uint32_t seed, uint32_t *state, uint32_t *pinned)
{
    static uint32_t words[MOST_WORDS];
    uint32_t blocks = 1 + next_number(state) % MOST_BLOCKS, factor = FACTOR;
    size_t count = (size_t)blocks * BLOCK, size = count * sizeof *words;
    for (size_t i = 0; i < count; i++)
        words[i] = next_number(state);
    CUdeviceptr device = 0;
    check(cuMemAlloc(&device, size), "allocating");
    check(cuMemcpyHtoD(device, words, size), "uploading");
    void *arguments[] = {&device, &factor, &seed};
    check(cuLaunchKernel(stir, blocks, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL), "launching");
    check(cuMemcpyDtoHAsync(pinned, device, size, NULL), "downloading");
    check(cuStreamSynchronize(NULL), "waiting");
    for (size_t i = 0; i < count; i++) {
        if (pinned[i] != words[i] * factor + seed) {
            printf("\nword %zu is %u, not %u\n", i, pinned[i], words[i] * factor + seed);
            exit(EXIT_WRONG_RESULT);
        }
    }
    check(cuMemFree(device), "freeing");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    uint32_t seed = strtoul(argv[1], NULL, 10), state = seed;
    int pause = (int)strtol(argv[2], NULL, 10);
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    CUfunction stir = NULL;
    CUdeviceptr held = 0;
    void *pinned = NULL;
    check(cuInit(0), "connecting");
    check(cuDeviceGet(&device, 0), "finding the device");
    check(cuDevicePrimaryCtxRetain(&context, device), "creating a context");
    check(cuCtxSetCurrent(context), "entering the context");
    check(cuModuleLoadData(&module, kernel), "loading");
    check(cuModuleGetFunction(&stir, module, "stir"), "finding the kernel");
    check(cuMemAllocHost(&pinned, MOST_WORDS * sizeof(uint32_t)), "pinning");
    /* So that every kill leaves the host something to take back. */
    check(cuMemAlloc(&held, 1), "allocating");
    do {
        compute(stir, seed, &state, pinned);
        putchar('.');
        fflush(stdout);
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, pause) == 0);
    return EXIT_SUCCESS;
}
