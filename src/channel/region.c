#include "channel/region.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool region_create(struct region *region, uint64_t size, struct error *error)
{
    int fd = memfd_create("vgpu-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
        *region = (struct region){fd, 0, size};
        return true;
    }
    fail(error, "cannot create shared memory: %s. Check the limits on open files and file size.",
         strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

static void *map_at(uint64_t address, int access, int flags, struct region part)
{
    void *mapping = mmap((void *)address, part.size, access, flags, part.fd, (off_t)part.offset);
    if (mapping == MAP_FAILED)
        return NULL;
    if (address && mapping != (void *)address) {
        munmap(mapping, part.size);
        errno = EEXIST;
        return NULL;
    }
    /* A forked child must not disturb its parent's channel, nor a core dump fill a sparse one. */
    madvise(mapping, part.size, MADV_DONTFORK);
    madvise(mapping, part.size, MADV_DONTDUMP);
    return mapping;
}

void *region_map_with(const struct region *region, uint64_t offset, uint64_t size, uint64_t address,
                      int access)
{
    return map_at(address, access, MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0),
                  (struct region){region->fd, region->offset + offset, size});
}

void *region_map(const struct region *region, uint64_t offset, uint64_t size, uint64_t address)
{
    return region_map_with(region, offset, size, address, PROT_READ | PROT_WRITE);
}

bool region_map_over(const struct region *region, uint64_t address)
{
    return map_at(address, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, *region);
}

static bool map_nothing(uint64_t address, uint64_t size, int how)
{
    return map_at(address, PROT_NONE, how | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                  (struct region){-1, 0, size});
}

bool addresses_set_aside(uint64_t address, uint64_t size)
{
    return map_nothing(address, size, MAP_FIXED_NOREPLACE);
}

void addresses_vacate(uint64_t address, uint64_t size)
{
    map_nothing(address, size, MAP_FIXED);
}
