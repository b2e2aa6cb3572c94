/* The guest's PCI bus, as sysfs shows it. A device is named by its folder there. */
#pragma once

#include "channel/grant.h"

#define PCI_BUS_FOLDER "/sys/bus/pci"

struct bus_device {
    char name[16]; /* as sysfs spells it: 0000:00:05.0 */
    char folder[256];
    struct bus_address address;
};

/* Reads "0000:00:05.0" or "00:05.0". The device need not exist. */
bool bus_device_parse(struct bus_device *device, const char *bus_folder, const char *text);

/* Lists ivshmem devices in the order of their addresses, and returns their number. */
size_t bus_list_ivshmem(const char *bus_folder, struct bus_device *devices, size_t most);

/* Whether vgpu's module drives the device. If it is loaded, it is first asked to. */
bool bus_device_has_module(const struct bus_device *device, const char *bus_folder);

/* Switches on the device's memory if the firmware has not, as after a hot plug. */
void bus_device_enable(const struct bus_device *device);

/* Opens the device's memory. The caller owns the descriptor. */
int bus_device_open_memory(const struct bus_device *device);
