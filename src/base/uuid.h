/* A device's UUID as NVML and CUDA_VISIBLE_DEVICES spell it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    UUID_LEAD_LENGTH = sizeof "GPU-" - 1,
    UUID_TEXT_SIZE = sizeof "GPU-01234567-0123-0123-0123-0123456789ab",
};

/* It starts with "MIG-" for a part of a GPU, and with "GPU-" for a whole one. */
void uuid_format(const uint8_t uuid[16], bool is_mig, char text[UUID_TEXT_SIZE]);

bool uuid_has_lead(const char *text);

/*
 * Whether the text is the UUID or its start, as NVIDIA's driver judges: either lead will do for any
 * device, dashes do not count, and nothing does after the last digit.
 */
bool uuid_starts_with(const uint8_t uuid[16], const char *text, size_t length);
