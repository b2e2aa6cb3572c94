/* The numbers that vgpud's environment sets. An unset or blank variable leaves its value alone. */
#pragma once

#include "base/error.h"

enum {
    MOST_SOFTWARE_DEVICES = 16
};

struct software_settings {
    uint64_t mebibytes, devices;
    unsigned arch; /* 90 or 120, for compute capability 9.0 or 12.0 */
};

bool settings_for_software(struct software_settings *settings, struct error *error);
bool settings_for_module_cache(uint64_t *mebibytes, struct error *error);
