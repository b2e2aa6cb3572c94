/* Connects, prints "connected", waits for a line, and then does the one thing that it is asked. */
#include <err.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "check.h"
#include "kernels.h"

#define UNIT (2 * MIB)
#define REGION_LIMIT GIB

enum {
    WORDS = 1 << 16,
    ROUNDS = 8,
    MOST_DESCRIPTORS = 64,
};

static void require(cudaError_t error)
{
    if (error != cudaSuccess)
        errx(EXIT_FAILURE, "%s", cudaGetErrorName(error));
}

static void add_on_device(uint32_t *device, uint32_t *words, uint32_t amount)
{
    require(cudaMemcpyAsync(device, words, WORDS * sizeof *words, cudaMemcpyHostToDevice, NULL));
    launch_add(device, amount, WORDS / 256, 256, NULL);
    require(cudaMemcpyAsync(words, device, WORDS * sizeof *words, cudaMemcpyDeviceToHost, NULL));
    require(cudaDeviceSynchronize());
}

/* The numbers are this process's own, so that a neighbour's would show. */
static void compute(void)
{
    uint32_t own = (uint32_t)getpid(), *device, *pinned;
    uint32_t *pageable = (uint32_t *)pattern(WORDS * sizeof *pageable, own);
    uint32_t *start = (uint32_t *)pattern(WORDS * sizeof *start, own);
    require(cudaMalloc((void **)&device, WORDS * sizeof *device));
    require(cudaMallocHost((void **)&pinned, WORDS * sizeof *pinned));
    memcpy(pinned, start, WORDS * sizeof *pinned);
    for (int round = 0; round < ROUNDS; round++) {
        add_on_device(device, pageable, own);
        add_on_device(device, pinned, 2 * own);
    }
    for (size_t i = 0; i < WORDS; i++)
        if (pageable[i] != start[i] + ROUNDS * own || pinned[i] != start[i] + 2 * ROUNDS * own)
            errx(EXIT_FAILURE, "word %zu is wrong", i);
    puts("correct");
    free(pageable);
    free(start);
}

/* Runs until it is cut off. */
static void keep_waiting(void)
{
    uint32_t *word;
    require(cudaMalloc((void **)&word, sizeof *word));
    for (;;) {
        launch_add(word, 1, 1, 1, NULL);
        require(cudaDeviceSynchronize());
        usleep(20000);
    }
}

static void print_address(void)
{
    char text[32];
    struct cudaDeviceProp device;
    require(cudaDeviceGetPCIBusId(text, sizeof text, 0));
    require(cudaGetDeviceProperties(&device, 0));
    nvmlDevice_t handle;
    nvmlPciInfo_t pci;
    if (nvmlInit() || nvmlDeviceGetHandleByIndex(0, &handle) || nvmlDeviceGetPciInfo(handle, &pci))
        errx(EXIT_FAILURE, "NVML does not give the address");
    printf("%s %04x:%02x:%02x.0\n", text, device.pciDomainID, device.pciBusID, device.pciDeviceID);
    printf("%s %04x:%02x:%02x.0\n", pci.busId, pci.domain, pci.bus, pci.device);
}

/* A kernel works in place on the last words, and the pointer is the same on both sides. */
static void pin_much(void)
{
    size_t count = 128 * MIB / sizeof(uint32_t);
    uint32_t *words, *on_device;
    require(cudaHostAlloc((void **)&words, count * sizeof *words, cudaHostAllocMapped));
    require(cudaHostGetDevicePointer((void **)&on_device, words, 0));
    for (size_t i = 0; i < count; i += WORDS)
        words[i] = i;
    puts("pinned");
    getchar();
    launch_add(on_device + count - WORDS, 5, WORDS / 256, 256, NULL);
    require(cudaDeviceSynchronize());
    for (size_t i = 0; i < count; i += WORDS)
        if (words[i] != i + (i == count - WORDS ? 5 : 0) || on_device != words)
            errx(EXIT_FAILURE, "word %zu is wrong", i);
    require(cudaFreeHost(words));
    puts("correct");
}

/* The one that the agent gave to this process, or -1. */
static int region_descriptor(void)
{
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        char link[32], target[256] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 &&
            (strstr(target, "/resource2") || strstr(target, "/dev/vgpu-")))
            return fd;
    }
    return -1;
}

static void visit_region(const uint8_t *junk)
{
    int fd = region_descriptor();
    uint64_t reached = 0;
    for (uint64_t offset = 0; offset < REGION_LIMIT; offset += UNIT) {
        void *unit = mmap(NULL, UNIT, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
        if (unit == MAP_FAILED)
            continue;
        if (junk)
            memcpy(unit, junk, UNIT);
        munmap(unit, UNIT);
        reached += UNIT;
    }
    printf("reached %u MiB\n", (unsigned)(reached / MIB));
}

static void measure_reach(void)
{
    visit_region(NULL);
}

static void write_junk(void)
{
    uint8_t *junk = pattern(UNIT, 1);
    visit_region(junk);
    free(junk);
    fflush(stdout);
    /* The libraries' own state is junk by now. */
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {{"compute", compute},       {"wait", keep_waiting},   {"pin", pin_much},
                   {"address", print_address}, {"reach", measure_reach}, {"junk", write_junk}};
    setlinebuf(stdout);
    for (size_t i = 0; argc == 2 && i < COUNT_OF(actions); i++) {
        if (strcmp(argv[1], actions[i].name) != 0)
            continue;
        require(cudaFree(NULL));
        puts("connected");
        getchar();
        actions[i].run();
        return EXIT_SUCCESS;
    }
    errx(EXIT_FAILURE, "usage: probe compute|wait|pin|address|reach|junk");
}
