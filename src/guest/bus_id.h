/* The text by which CUDA and NVML find a device on the bus. */
#pragma once

#include <stdlib.h>

#include "guest/extension.h"

struct bus_id {
    long domain, bus, slot;
};

/* [DOMAIN:]BUS:DEVICE[.FUNCTION], in hexadecimal. */
static inline bool bus_id_parse(const char *text, struct bus_id *id)
{
    *id = (struct bus_id){0, -1, -1};
    char *end;
    do {
        id->domain = id->bus < 0 ? 0 : id->bus;
        id->bus = id->slot;
        id->slot = strtol(text, &end, 16);
        text = end + 1;
    } while (*end == ':');
    return id->bus >= 0 && (!*end || *end == '.');
}

static inline bool bus_id_names(struct bus_id id, const struct device_info *device)
{
    return device->attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] == id.domain &&
           device->attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] == id.bus &&
           device->attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID] == id.slot;
}
