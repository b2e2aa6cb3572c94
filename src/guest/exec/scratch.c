#include "guest/exec/scratch.h"

#include <alloca.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/util.h"

/* A thread's stack may be small. But a mapping outlives an exec after vfork, so it comes second. */
#define MOST_ON_STACK (16 * KIB)

int with_scratch(size_t size, int (*use)(void *space, void *context), void *context)
{
    if (size <= MOST_ON_STACK)
        return use(alloca(size), context);
    void *space = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        return use(NULL, context);
    int result = use(space, context);
    int cause = errno;
    munmap(space, size);
    errno = cause;
    return result;
}
