#include "link/pci/bus.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kmod/vgpu_guest.h"

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC);
}

static bool read_in(const char *folder, const char *name, void *bytes, size_t size)
{
    int fd = open_in(folder, name, O_RDONLY);
    if (fd < 0)
        return false;
    bool done = read(fd, bytes, size) > 0;
    close(fd);
    return done;
}

static bool write_in(const char *folder, const char *name, const char *text)
{
    int fd = open_in(folder, name, O_WRONLY);
    if (fd < 0)
        return false;
    bool done = write(fd, text, strlen(text)) > 0;
    close(fd);
    return done;
}

static unsigned long read_number(const struct bus_device *device, const char *name)
{
    char text[16] = "";
    return read_in(device->folder, name, text, sizeof text - 1) ? strtoul(text, NULL, 16) : 0;
}

/* Reads hexadecimal digits and the character after them. */
static bool take_field(const char **text, size_t most_digits, char end, uint32_t *value)
{
    size_t digits = strspn(*text, "0123456789abcdefABCDEF");
    if (!digits || digits > most_digits || (*text)[digits] != end)
        return false;
    *value = strtoul(*text, NULL, 16);
    *text += digits + 1;
    return true;
}

bool bus_device_parse(struct bus_device *device, const char *bus_folder, const char *text)
{
    struct bus_address address = {.known = true};
    uint32_t function;
    bool has_domain = strchr(text, ':') != strrchr(text, ':');
    if ((has_domain && !take_field(&text, 6, ':', &address.domain)) ||
        !take_field(&text, 2, ':', &address.bus) || !take_field(&text, 2, '.', &address.device) ||
        !take_field(&text, 1, '\0', &function))
        return false;
    char name[sizeof device->name];
    snprintf(name, sizeof name, "%04x:%02x:%02x.%x", address.domain, address.bus, address.device,
             function);
    memcpy(device->name, name, sizeof name);
    snprintf(device->folder, sizeof device->folder, "%s/devices/%s", bus_folder, name);
    device->address = address;
    return true;
}

size_t bus_list_ivshmem(const char *bus_folder, struct bus_device *devices, size_t most)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/devices", bus_folder);
    struct dirent **entries = NULL;
    int entry_count = scandir(path, &entries, NULL, alphasort);
    size_t count = 0;
    for (int i = 0; i < entry_count; i++) {
        struct bus_device device;
        if (count < most && bus_device_parse(&device, bus_folder, entries[i]->d_name) &&
            read_number(&device, "device") == VGPU_PCI_DEVICE &&
            read_number(&device, "vendor") == VGPU_PCI_VENDOR)
            devices[count++] = device;
        free(entries[i]);
    }
    free(entries);
    return count;
}

bool bus_device_has_module(const struct bus_device *device, const char *bus_folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/drivers/" VGPU_GUEST_DRIVER "/%s", bus_folder, device->name);
    /* The module would notice a new header by itself, but only a second later. */
    return access(path, F_OK) == 0 ||
           write_in(bus_folder, "drivers/" VGPU_GUEST_DRIVER "/bind", device->name) ||
           access(path, F_OK) == 0;
}

void bus_device_enable(const struct bus_device *device)
{
    uint8_t config[PCI_COMMAND + 1] = {0};
    if (read_in(device->folder, "config", config, sizeof config) &&
        !(config[PCI_COMMAND] & PCI_COMMAND_MEMORY))
        write_in(device->folder, "enable", "1");
}

int bus_device_open_memory(const struct bus_device *device)
{
    return open_in(device->folder, "resource2", O_RDWR);
}
