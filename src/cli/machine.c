#include "cli/machine.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/install/driver.h"
#include "cli/install/record.h"
#include "guest/exec/lists.h"
#include "link/pci/bus.h"

#define AGENT_MARK SOCKET_FOLDER "guest"
#define START_AGENT "Run \"systemctl start vgpu-agent\", whose log says why if it does not stay up."

static const struct {
    const char *path, *remedy;
} guest_files[] = {
    {"/etc/vgpu/agent.conf", START_AGENT},
    {"/etc/vgpu/key", "Name the host in /etc/vgpu/agent.conf. " START_AGENT},
    {AGENT_MARK, "An agent has run here since the boot, and left that. Start it again."},
    {CONTAINER_LIBRARIES "/libvgpu-cuda.so",
     "Check vgpud on the host, and keep the VGPU_SERVER that the container was given."},
    {RECORD_PATH, "Add the PCI device, or name the host in /etc/vgpu/agent.conf. " START_AGENT},
};

bool machine_is_guest(struct error *sign)
{
    struct bus_device device;
    if (bus_list_ivshmem(PCI_BUS_FOLDER, &device, 1))
        return !fail(sign,
                     "This VM has an ivshmem device at %s, so its GPU is a host's. Start "
                     "vgpu-agent.service, or \"vgpu agent --server pci:auto\" as root.",
                     device.name);
    for (size_t i = 0; i < COUNT_OF(guest_files); i++)
        if (access(guest_files[i].path, F_OK) == 0)
            return !fail(sign, "This machine has %s, so its GPU is a host's. %s",
                         guest_files[i].path, guest_files[i].remedy);
    /* Its settings or its key may be in a folder that only root can enter. */
    return access("/etc/vgpu", F_OK) == 0 && access("/etc/vgpu", X_OK) < 0 &&
           !machine_has_nvidia() &&
           !fail(sign,
                 "This machine has /etc/vgpu and no GPU, so its GPU is a host's. " START_AGENT);
}

void machine_mark_as_guest(void)
{
    int fd = open(AGENT_MARK, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd >= 0)
        close(fd);
}

static bool file_matches(const struct root *root, const char *folder, const char *name,
                         const char *pattern)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *text = root_read(root, path);
    bool matches = text && !fnmatch(pattern, text, 0);
    free(text);
    return matches;
}

/* NVIDIA makes other devices too. Class 3 is the display controllers. */
static bool is_nvidia_gpu(const struct root *root, const char *device, void *unused)
{
    (void)unused;
    return file_matches(root, device, "vendor", "0x10de*") &&
           file_matches(root, device, "class", "0x03*");
}

bool machine_has_nvidia(void)
{
    static const struct root here;
    char folder[PATH_MAX], found[PATH_MAX];
    const char *folders = getenv("LD_LIBRARY_PATH");
    for (struct entry entry = {0}; entry_next(folders, FOLDER_SEPARATORS, &entry);) {
        snprintf(folder, sizeof folder, "%.*s", (int)entry.length, entry.text);
        if (driver_find_in(&here, *folder ? folder : ".", found))
            return true;
    }
    return driver_find(&here, found) || root_has(&here, "/dev/nvidiactl") ||
           root_find(&here, PCI_BUS_FOLDER "/devices", "*:*", is_nvidia_gpu, NULL);
}

const char *machine_backend(void)
{
    return machine_has_nvidia() ? "nvidia" : "software";
}
