#include "link/pci/presence.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)
/* When the kernel moves or evicts a page, it unmaps it from one process after another. */
#define SETTLING (100 * MILLISECOND)

static uint64_t page_size(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

static void unmap_page(struct presence *presence)
{
    if (presence->page)
        munmap(presence->page, page_size());
    presence->page = NULL;
}

/* Unlike a load, this is harmless when the file has been cut short. */
static void map_page(struct presence *presence, const struct host_file *file)
{
    unmap_page(presence);
    void *page = mmap(NULL, page_size(), PROT_READ, MAP_SHARED | MAP_POPULATE, file->fd, 0);
    if (page == MAP_FAILED)
        return;
    madvise(page, page_size(), MADV_DONTFORK);
    /* A paused VM would not map it again after it had been swapped out. */
    mlock(page, page_size());
    presence->page = page;
}

static uint64_t page_flags(const struct presence *presence, const struct host_file *file)
{
    uintptr_t address = (uintptr_t)(file->huge_pages ? file->huge_pages : presence->page);
    uint64_t flags;
    off_t offset = (off_t)(address / page_size() * sizeof flags);
    return pread(presence->pagemap, &flags, sizeof flags, offset) == sizeof flags ? flags : 0;
}

enum vm_state presence_look(struct presence *presence, const struct host_file *file, uint64_t now)
{
    if (!presence->open)
        *presence = (struct presence){.open = true,
                                      .pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
    if (presence->pagemap < 0)
        return VM_IS_UNSEEN;
    uint64_t flags = page_flags(presence, file);
    if (!(flags & PAGE_IS_PRESENT)) {
        /* What took the page from us took it from the VM too, which proves nothing. */
        presence->was_shared = false;
        if (!file->huge_pages)
            map_page(presence, file);
        flags = page_flags(presence, file);
    }
    if (flags & PAGE_IS_PRESENT && !(flags & PAGE_IS_EXCLUSIVE)) {
        presence->was_shared = true;
        presence->alone_since = 0;
        return VM_IS_THERE;
    }
    if (!presence->alone_since)
        presence->alone_since = now;
    return presence->was_shared && now - presence->alone_since >= SETTLING ? VM_HAS_ENDED
                                                                           : VM_IS_UNSEEN;
}

void presence_close(struct presence *presence)
{
    unmap_page(presence);
    if (presence->open && presence->pagemap >= 0)
        close(presence->pagemap);
    *presence = (struct presence){0};
}
