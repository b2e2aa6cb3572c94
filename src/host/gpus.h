/* The host's GPUs, as a worker's probe describes them to vgpud. */
#pragma once

#include <stdint.h>

enum {
    MOST_CHOSEN_GPUS = 64
};

/* How a tenant knows one of its GPUs. Programs note this once, so a move must not change it. */
struct gpu_identity {
    uint8_t uuid[16];
    uint8_t is_mig;
    uint8_t bus, device;
    uint32_t domain;
};

enum {
    NO_DEVICE_FILE = -1
};

/* One of CUDA's devices: a whole GPU, or a MIG device, which is a part of one. */
struct host_gpu {
    struct gpu_identity identity;
    uint64_t memory;
    int minor;           /* N in /dev/nvidiaN, which is not the ordinal; or NO_DEVICE_FILE */
    int capabilities[2]; /* likewise in /dev/nvidia-caps/nvidia-capN, for a MIG device's instances
                          */
};

/* By ordinal. */
struct host_gpus {
    unsigned count;
    struct host_gpu at[MOST_CHOSEN_GPUS];
};
