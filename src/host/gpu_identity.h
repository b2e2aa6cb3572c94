/* How a tenant knows one of its GPUs. Programs note this once, so a move must not change it. */
#pragma once

#include <stdint.h>

struct gpu_identity {
    uint8_t uuid[16];
    uint8_t is_mig;
    uint8_t bus, device;
    uint32_t domain;
};
