#include "guest/core/readable_handles.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "guest/core/foreign_code.h"
#include "protocol/terms.h"

/* Each id has a page. Spare ones follow, for reads far into the last handle. */
enum {
    PAGE = 4096,
    ALIGNMENT = 16,
    PAGE_COUNT = MOST_HANDLES + 256,
};

static char *zeroes;
static atomic_uint ids_used;

void *readable_handle(uint32_t id, uint32_t serial)
{
    if (!zeroes) {
        size_t size = (size_t)PAGE_COUNT * PAGE;
        void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED)
            return NULL;
        zeroes = mapped;
    }
    ids_used = max_u64(ids_used, id + 1);
    return zeroes + (size_t)id * PAGE + (size_t)serial * ALIGNMENT % PAGE;
}

uint64_t readable_handle_id(const void *handle)
{
    return ((uintptr_t)handle - (uintptr_t)zeroes) / PAGE;
}

/* A page has no memory behind it until it is read. */
static bool any_was_read(size_t first, size_t count)
{
    unsigned char present[256];
    for (size_t end = first + count; first < end; first += sizeof present) {
        size_t pages = min_u64(end - first, sizeof present);
        if (mincore(zeroes + first * PAGE, pages * PAGE, present) < 0)
            return false;
        while (pages--)
            if (present[pages] & 1)
                return true;
    }
    return false;
}

/* A read may fall on the next page. If even the last is present, presence shows nothing. */
static void check(size_t first, size_t count)
{
    if (count && any_was_read(first, count + 1) && !any_was_read(PAGE_COUNT - 1, 1))
        foreign_report_reader();
}

void readable_handle_check(uint32_t id)
{
    check(id, 1);
}

__attribute__((destructor)) static void check_all(void)
{
    check(0, ids_used);
}
