/*
 * What all processes of one rehearsal share, as they would share a kernel. The launcher makes it as
 * the contents of the control device, which is the one file that every user of the driver can open.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/util.h"

#define DRIVER_RELEASE "595.45.04"
#define BOARD_FILE "/dev/nvidiactl"
/* The device files are plain ones with this mode, so that nothing can reach a real driver. */
#define DEVICE_FILE_MODE (S_ISVTX | 0666)
#define GPU_NAME "Stand-in H100"
#define GPU_MEMORY (79 * GIB)

enum {
    MOST_GPUS = 8,
    MOST_CLIENTS = 4096,
    MOST_LAUNCHES = 1 << 24,
    NVIDIA_MAJOR = 195,
    CONTROL_MINOR = 255,
    UVM_MAJOR = 508,
    DRIVER_CUDA_VERSION = 13020,
    GPU_CAPABILITY = 0x900,
    PCI_VENDOR = 0x10de,
    PCI_DEVICE = 0x2330,
};

/* Whether kernels could reach a process's ordinary memory. */
enum hmm {
    HMM_ON, /* unless the process asks to do without */
    HMM_OFF,
    HMM_STUCK,
};

/* How NVML lists processes. */
enum pids {
    PIDS_OWN,
    PIDS_OUTSIDE, /* as it may in a container */
    PIDS_NONE,    /* as under WSL */
};

struct launch {
    uint64_t code; /* a hash of the kernel's first instructions */
    uint32_t grid[3], block[3], shared_size;
};

struct board {
    unsigned gpu_count;
    enum hmm hmm;
    enum pids pids;
    uint64_t faulting_launch; /* counted from 1 in each process; or 0 */
    bool records_launches, traces;
    struct client {
        atomic_int pid;
        _Atomic uint64_t memory[MOST_GPUS];
    } clients[MOST_CLIENTS];
    _Atomic uint64_t launch_count;
    struct launch launches[MOST_LAUNCHES];
};

/* Maps it on first use. NULL outside a rehearsal. */
struct board *board_get(void);

/* This process's entry. */
struct client *board_client(void);

/* 0 once the client has ended. */
uint64_t client_memory(const struct client *client, unsigned gpu);
uint64_t gpu_memory_used(unsigned gpu);

void gpu_uuid(unsigned gpu, uint8_t uuid[16]);

static inline unsigned gpu_bus(unsigned gpu)
{
    return 0x41 + gpu;
}

/* As on real hosts, the files are not numbered in the order of the bus. */
static inline unsigned gpu_minor(unsigned gpu, unsigned gpu_count)
{
    return (gpu + 1) % gpu_count;
}

/* The driver has asked for what the stand-in cannot do, and going on would hide that. */
_Noreturn void give_up(const char *format, ...) PRINTF_LIKE(1);

void trace(const char *format, ...) PRINTF_LIKE(1);
