/* The devices, their limits and their memory accounts. They live as long as the process. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/settings.h"
#include "softgpu/driver/core/api.h"

enum {
    WARP_SIZE = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_DEPTH = 64,
    MAX_GRID_WIDTH = INT32_MAX,
    MAX_GRID_HEIGHT = 65535, /* and depth */
    MAX_PITCH = INT32_MAX,
    DEFAULT_BLOCK_SHARED_BYTES = 48 * 1024,
    RESERVED_BLOCK_SHARED_BYTES = 1024,
    MULTIPROCESSOR_REGISTERS = 65536,
};

/* What follows from the compute capability. Each is modelled on one real card. */
struct device_model {
    int arch;   /* 90 for 9.0 */
    int pci_id; /* device, then vendor */
    int block_shared_bytes;
    int multiprocessor_shared_bytes, multiprocessor_threads, multiprocessor_blocks;
    int kilohertz, memory_kilohertz, bus_bits, l2_bytes, single_to_double_ratio;
};

/* Of every device, once they are set up. */
extern struct device_model device_model;

struct device {
    int ordinal; /* among all devices, visible or not */
    CUuuid uuid;
    unsigned pci_bus;
    unsigned multiprocessors;
    uint64_t memory_size;
    _Atomic uint64_t memory_used;
};

/* All of them, as NVML sees them. */
extern struct device devices[MOST_SOFTWARE_DEVICES];
extern int device_count;

/* Reads the host's size and the settings, on the first call that succeeds. */
bool devices_set_up(struct error *error);

/* These need no lock. */
CUresult device_find(CUdevice ordinal, struct device **device);
CUresult device_charge(struct device *device, uint64_t size);
void device_refund(struct device *device, uint64_t size);
