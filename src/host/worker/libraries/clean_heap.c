#include "host/worker/libraries/clean_heap.h"

#include <dlfcn.h>
#include <stdlib.h>

_Thread_local bool heap_is_cleaned;

#ifndef VGPU_SANITIZER_HAS_MALLOC
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    static __typeof__(malloc) *_Atomic next;
    if (!next)
        next = (__typeof__(malloc) *)dlsym(RTLD_NEXT, "malloc");
    return heap_is_cleaned ? calloc(1, size) : next(size);
}
#endif
