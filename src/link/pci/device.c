#include "link/pci/device.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "channel/absence.h"
#include "channel/range_lock.h"

enum {
    MOST_CANDIDATES = 16,
    /* Uncached loads are about a hundred times slower than cached ones. */
    SLOW_RATIO = 8
};

static int open_node(const struct pci_device *device, unsigned long request, uint64_t offset,
                     uint64_t size)
{
    int fd = open(device->node, O_RDWR | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, request, &(struct vgpu_guest_range){offset, size}) == 0)
        return fd;
    return close_failed(fd);
}

int pci_device_claim(const struct pci_device *device, uint64_t offset, uint64_t size)
{
    if (!*device->node)
        return range_lock_open(device->memory, offset, size);
    /* The module does not know of programs that started before it was loaded. */
    if (range_is_locked(device->memory, offset, size)) {
        errno = EBUSY;
        return -1;
    }
    return open_node(device, VGPU_GUEST_CLAIM, offset, size);
}

bool pci_device_lock_board(const struct pci_device *device, unsigned index)
{
    return range_lock(device->memory, SLICE_BOARDS_OFFSET + index, 1);
}

void pci_device_unlock_board(const struct pci_device *device, unsigned index)
{
    range_unlock(device->memory, SLICE_BOARDS_OFFSET + index, 1);
}

/* 0 if it is not the kernel's own, as in some containers. */
static uint64_t read_boot_id(void)
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct statfs filesystem;
    uint64_t id = 0;
    if (fstatfs(fd, &filesystem) < 0 || filesystem.f_type != PROC_SUPER_MAGIC ||
        read(fd, &id, sizeof id) != sizeof id)
        id = 0;
    close(fd);
    return id;
}

/* The best of a few tries, as any one may be interrupted. */
static uint64_t time_loads(const volatile uint8_t *page)
{
    uint64_t best = UINT64_MAX;
    for (int try = 0; try < 4; try++) {
        uint64_t start = clock_now();
        for (unsigned i = 0; i < 2048; i++)
            (void)page[i * 64 % CHANNEL_PAGE];
        best = min_u64(best, clock_now() - start);
    }
    return best;
}

static bool is_slow(const uint8_t *boards)
{
    static uint8_t ordinary[CHANNEL_PAGE];
    return time_loads(boards) > SLOW_RATIO * time_loads(ordinary);
}

static bool explain_access_failure(struct error *error)
{
    if (errno == EACCES)
        return fail(error, "the agent may not open it. Run \"vgpu agent\" as root.");
    if (errno == EROFS)
        return fail(error, "it is mounted read-only. Run \"vgpu agent\" where it is writable.");
    return fail(error, "cannot open it: %s. Check that it exists, and the limit on open files.",
                strerror(errno));
}

static bool explain_map_failure(struct error *error)
{
    if (errno == EPERM)
        return fail(error, "kernel lockdown forbids mapping it. Load the vgpu_guest module, signed "
                           "with a key that the kernel trusts, or turn Secure Boot off, or use "
                           "vsock or TLS.");
    return fail(error, "cannot map it: %s. Unbind any other driver from it.", strerror(errno));
}

static bool explain_no_header(struct error *error)
{
    return fail(error, "it does not carry vgpu's header. " HOST_IS_NOT_SERVING
                       " The address must be this device's mem-path.");
}

static bool map_boards(struct pci_device *device, struct error *error)
{
    struct stat status;
    if (device->memory < 0 || fstat(device->memory, &status) < 0)
        return explain_access_failure(error);
    device->size = (uint64_t)status.st_size;
    device->locks = (struct lock_space){read_boot_id(), status.st_dev};
    if (!device->size)
        return explain_no_header(error);
    if (device->size < SMALLEST_PCI_REGION)
        return fail(error, "it has less than 8 MiB of memory. Give it the size 256M.");
    int fd = *device->node ? open_node(device, VGPU_GUEST_SHARE, 0, SLICE_UNIT)
                           : fcntl(device->memory, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return explain_access_failure(error);
    void *boards = mmap(NULL, SLICE_UNIT, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (boards == MAP_FAILED) {
        close_failed(fd);
        return explain_map_failure(error);
    }
    close(fd);
    device->boards = boards;
    madvise(boards, SLICE_UNIT, MADV_DONTFORK);
    if (*(const volatile uint64_t *)boards != VGPU_PCI_MAGIC)
        return explain_no_header(error);
    device->slow = is_slow(boards);
    return true;
}

static bool attach(struct pci_device *device, const char *name, const char *way,
                   struct error *error)
{
    if (!map_boards(device, error)) {
        pci_device_close(device);
        return fail_context(error, "cannot use pci:%.150s", name);
    }
    snprintf(device->description, sizeof device->description, "pci:%.150s, mapped %s%s", name, way,
             device->slow ? "; it is uncached, so pinned memory stays in ordinary RAM" : "");
    return true;
}

static bool open_file(struct pci_device *device, const char *path, struct error *error)
{
    *device = (struct pci_device){.memory = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY)};
    if (device->memory < 0 && errno == ENOENT)
        return fail(error,
                    "pci:%.150s does not exist. " HOST_IS_NOT_SERVING " In a VM, use pci:auto.",
                    path);
    return attach(device, path, "directly", error);
}

static bool open_on_bus(struct pci_device *device, const struct bus_device *candidate,
                        const char *bus_folder, struct error *error)
{
    *device = (struct pci_device){.address = candidate->address};
    bool has_module = bus_device_has_module(candidate, bus_folder);
    if (has_module)
        snprintf(device->node, sizeof device->node, "/dev/" VGPU_GUEST_NODE_PREFIX "%.15s",
                 candidate->name);
    else
        bus_device_enable(candidate);
    device->memory = bus_device_open_memory(candidate);
    return attach(device, candidate->name,
                  has_module ? "write-back by the " VGPU_GUEST_DRIVER " module" : "through sysfs",
                  error);
}

bool pci_device_open(struct pci_device *device, const char *name, const char *bus_folder,
                     struct error *error)
{
    struct bus_device wanted;
    bool any = !strcmp(name, "auto");
    if (!any && !bus_device_parse(&wanted, bus_folder, name))
        return open_file(device, name, error);

    fail(error,
         "this machine has no ivshmem device%s%s. Add to the VM what \"vgpu config qemu NAME\" "
         "prints on the host.",
         any ? "" : " at ", any ? "" : wanted.name);
    struct bus_device candidates[MOST_CANDIDATES];
    size_t count = bus_list_ivshmem(bus_folder, candidates, COUNT_OF(candidates));
    for (size_t i = 0; i < count; i++)
        if ((any || !strcmp(candidates[i].name, wanted.name)) &&
            open_on_bus(device, &candidates[i], bus_folder, error))
            return true;
    return false;
}

void pci_device_close(struct pci_device *device)
{
    if (device->boards)
        munmap(device->boards, SLICE_UNIT);
    if (device->memory >= 0)
        close(device->memory);
    *device = (struct pci_device){.memory = -1};
}
