/* All that tells the software device from the null device. Each library links one definition. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct variant {
    const char *name;
    uint8_t uuid[16]; /* of device 0; the last byte counts up */
    bool does_work;
};

extern const struct variant variant;
