/* Modules, libraries, and what is found in them. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "buffers.h"
#include "kernels.h"

__asm__(".section .rodata\n"
        ".balign 8\n"
        "fatbin: .incbin \"" FATBIN "\"\n"
        "fatbin_end:\n"
        ".previous");
extern const char fatbin[], fatbin_end[];

static int unload_module(const struct object *module)
{
    return cuModuleUnload(module->value);
}

static int unload_library(const struct object *library)
{
    return cuLibraryUnload(library->value);
}

KIND(MODULE, "module", unload_module);
KIND(LIBRARY, "library", unload_library);
KIND(FUNCTION, "function", NULL);
KIND(KERNEL_HANDLE, "kernel", NULL);
KIND(VARIABLE, "variable", NULL);

static const void *image(void)
{
    if (wrong(1))
        return text(TEXTS("no image at all"), TEXTS(""));
    say("fatbin");
    return or_null((void *)fatbin);
}

static const char *image_path(void)
{
    static char path[32];
    if (wrong(1))
        return text(TEXTS("/no/such/file"), TEXTS(""));
    if (!*path) {
        int file = memfd_create("fatbin", 0);
        MUST(write(file, fatbin, fatbin_end - fatbin) != fatbin_end - fatbin);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    say("path");
    return or_null(path);
}

static const char *kernel_name(void)
{
    return text(TEXTS("bare", "with_arguments", "narrow"), TEXTS("table", "missing", ""));
}

static const char *variable_name(void)
{
    model()->size = VARIABLE_SIZE;
    return text(TEXTS("table", "constants"), TEXTS("missing", ""));
}

#define NO_OPTIONS NULL, NULL, 0

CALL(USUAL, cuModuleLoad, made(MODULE), image_path());
CALL(USUAL, cuModuleLoadData, made(MODULE), image());
CALL(USUAL, cuModuleLoadDataEx, made(MODULE), image(), 0, NULL, NULL);
CALL(USUAL, cuModuleLoadFatBinary, made(MODULE), image());
CALL(RARE, cuModuleUnload, ending(MODULE));
CALL(OFTEN, cuModuleGetFunction, found(FUNCTION, MODULE), handle(MODULE), kernel_name());
CALL(USUAL, cuModuleGetGlobal, found(VARIABLE, MODULE), OUT(size_t), handle(MODULE),
     variable_name());
CALL(RARE, cuModuleGetLoadingMode, never_null(OUT(CUmoduleLoadingMode)));

CALL(USUAL, cuLibraryLoadData, made(LIBRARY), image(), NO_OPTIONS, NO_OPTIONS);
CALL(RARE, cuLibraryLoadFromFile, made(LIBRARY), image_path(), NO_OPTIONS, NO_OPTIONS);
CALL(RARE, cuLibraryUnload, ending(LIBRARY));
CALL(USUAL, cuLibraryGetKernel, found(KERNEL_HANDLE, LIBRARY), handle(LIBRARY), kernel_name());
CALL(RARE, cuLibraryGetModule, found(MODULE, LIBRARY), handle(LIBRARY));
CALL(RARE, cuLibraryGetGlobal, found(VARIABLE, LIBRARY), OUT(size_t), handle(LIBRARY),
     variable_name());
CALL(RARE, cudaLibraryLoadData, made(LIBRARY), image(), NO_OPTIONS, NO_OPTIONS);
CALL(RARE, cudaLibraryLoadFromFile, made(LIBRARY), image_path(), NO_OPTIONS, NO_OPTIONS);
CALL(RARE, cudaLibraryUnload, ending(LIBRARY));
CALL(RARE, cudaLibraryGetKernel, found(KERNEL_HANDLE, LIBRARY), handle(LIBRARY), kernel_name());
CALL(RARE, cudaLibraryGetGlobal, found(VARIABLE, LIBRARY), OUT(size_t), handle(LIBRARY),
     variable_name());
CALL(USUAL, cuKernelGetFunction, found(FUNCTION, KERNEL_HANDLE), handle(KERNEL_HANDLE));
CALL(RARE, cuKernelGetLibrary, out_handle(LIBRARY), handle(KERNEL_HANDLE));
CALL(RARE, cuKernelGetName, out_text(), handle(KERNEL_HANDLE));
CALL(RARE, cuFuncGetModule, out_handle(MODULE), handle(FUNCTION));
CALL(RARE, cuFuncGetName, out_text(), handle(FUNCTION));
