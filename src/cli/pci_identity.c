#include "cli/pci_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/address.h"
#include "base/namespaces.h"
#include "channel/grant.h"
#include "cli/nvml_library.h"

static _Noreturn void send_identity(int fd)
{
    nvmlDevice_t device;
    nvmlPciInfoExt_t pci = {.version = nvmlPciInfoExt_v1};
    bool known = NVML(nvmlInit_v2)() == NVML_SUCCESS &&
                 NVML(nvmlDeviceGetHandleByIndex_v2)(0, &device) == NVML_SUCCESS &&
                 NVML(nvmlDeviceGetPciInfoExt)(device, &pci) == NVML_SUCCESS;
    _exit(known && write(fd, &pci, sizeof pci) == sizeof pci ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* In a child, whose connection ends with it. Ours would hold a slice as long as the command runs.
 */
static bool ask_identity(nvmlPciInfoExt_t *pci, struct error *error)
{
    int ends[2];
    if (!nvml_library_load(error))
        return false;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot create a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        send_identity(ends[1]);
    close(ends[1]);
    bool known = read(ends[0], pci, sizeof *pci) == sizeof *pci && pci->pciDeviceId;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return known || fail(error, "--pci-identity cannot learn the GPU's PCI id. The host's driver "
                                "must be for CUDA 12.8 or later; \"vgpu doctor\" checks the rest.");
}

static bool write_text(int fd, const char *text)
{
    bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    if (fd >= 0)
        close(fd);
    return written;
}

static bool enter_namespace(struct error *error)
{
    /* Mounts made outside still show here, and ours do not leak out. */
    return (namespaces_enter(CLONE_NEWNS) &&
            mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0) ||
           fail(error,
                "--pci-identity cannot make a private mount namespace: %s. Run it as root, or "
                "allow unprivileged user namespaces.",
                strerror(errno));
}

static bool cover(const struct bus_address *bus, const char *name, int digits, unsigned value,
                  struct error *error)
{
    char target[128], text[16], source[] = "/tmp/vgpu-identity-XXXXXX";
    snprintf(target, sizeof target, "/sys/bus/pci/devices/%04x:%02x:%02x.0/%s", bus->domain,
             bus->bus, bus->device, name);
    snprintf(text, sizeof text, "0x%0*x\n", digits, value);
    bool covered = write_text(mkstemp(source), text) && chmod(source, 0444) == 0 &&
                   mount(source, target, NULL, MS_BIND, NULL) == 0;
    if (!covered)
        fail(error, "--pci-identity cannot cover %s: %s. It needs /sys, and a writable /tmp.",
             target, strerror(errno));
    unlink(source);
    return covered;
}

bool pci_identity_show(struct error *error)
{
    struct channel channel;
    struct bus_address bus;
    if (!grant_request(server_from_environment(), &channel, &bus, error))
        return false;
    channel_close(&channel);
    if (!bus.known)
        return fail(error, "--pci-identity needs vgpu's PCI device, and this server is not reached "
                           "through one. Leave the option out, or use \"--server pci:auto\".");
    nvmlPciInfoExt_t pci = {0};
    return ask_identity(&pci, error) && enter_namespace(error) &&
           cover(&bus, "vendor", 4, pci.pciDeviceId & 0xffff, error) &&
           cover(&bus, "device", 4, pci.pciDeviceId >> 16, error) &&
           cover(&bus, "class", 6, pci.baseClass << 16 | pci.subClass << 8, error);
}
