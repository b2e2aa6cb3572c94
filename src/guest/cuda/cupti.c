#include "guest/cuda/cupti.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/nvidia_libraries.h"

enum {
    PAGE = 4096,
    CUPTI_SUCCESS = 0,
    CUPTI_INVALID_PARAMETER = 1,
};

static int describe_result(int result, const char **text)
{
    if (!text)
        return CUPTI_INVALID_PARAMETER;
    *text = result == CUPTI_SUCCESS ? "CUPTI_SUCCESS" : "vgpu does not carry CUPTI";
    return CUPTI_SUCCESS;
}

/* The library calls the function directly, so a preloaded one of that name would not do. */
static void replace(uint8_t *function, uintptr_t replacement)
{
    uint8_t jump[] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* movabs $replacement, %rax; jmp *%rax */
    memcpy(jump + 2, &replacement, sizeof replacement);
    uint8_t *page = function - (uintptr_t)function % PAGE;
    size_t size = function + sizeof jump - page;
    if (!memcmp(function, jump, sizeof jump) ||
        mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    memcpy(function, jump, sizeof jump);
    mprotect(page, size, PROT_READ | PROT_EXEC);
}

void cupti_prepare_for_refusal(const void *address)
{
    Dl_info place;
    if (!dladdr(address, &place) || !library_suffix(basename(place.dli_fname), "libcupti"))
        return;
    void *library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = library ? dlsym(library, "cuptiGetResultString") : NULL;
    if (function)
        replace(function, (uintptr_t)describe_result);
    if (library)
        dlclose(library);
}
