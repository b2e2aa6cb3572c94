/* A GPU's UUID as NVML and CUDA_VISIBLE_DEVICES spell it. */
#pragma once

#include <stdint.h>

enum {
    UUID_TEXT_SIZE = sizeof "GPU-01234567-0123-0123-0123-0123456789ab"
};

void uuid_format(const uint8_t uuid[16], char text[UUID_TEXT_SIZE]);
