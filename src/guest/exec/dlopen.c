/*
 * A program that opens NVIDIA's copy of a library by its path, as Python's packages do, gets
 * vgpu's. Preloading alone would load both, and dlsym would find the functions in NVIDIA's.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>

#include "base/nvidia_libraries.h"
#include "guest/exec/next.h"

#ifdef __x86_64__

/* A function returns this in %rax and %rdx. */
struct opening {
    const char *file;
    __typeof__(dlopen) *next;
};

/* A path that leads nowhere must still fail, since programs try one after another. */
static const struct carried_library *replacement_for(const char *path)
{
    char real[PATH_MAX];
    if (!path)
        return NULL;
    /* A part has a soname of its own, so its bare name too could lead to NVIDIA's. */
    const struct carried_library *whole = library_with_part(basename(path));
    if (!strchr(path, '/'))
        return whole;
    if (!(whole || library_is_carried(basename(path))) || !realpath(path, real))
        return NULL;
    const struct carried_library *named = whole ? whole : library_replacing(basename(path));
    return named ? named : library_replacing(basename(real));
}

struct opening choose_opening(const char *file);

__attribute__((used)) struct opening choose_opening(const char *file)
{
    static __typeof__(dlopen) *_Atomic next;
    int cause = errno;
    if (!next)
        next = plain_dlsym(RTLD_NEXT, "dlopen");
    const struct carried_library *ours = replacement_for(file);
    if (ours && next(ours->soname, RTLD_LAZY | RTLD_NOLOAD))
        file = ours->soname;
    errno = cause;
    return (struct opening){file, next};
}

/* It must end in a jump, which C cannot promise: the loader searches by its caller's RUNPATH. */
__asm__(".pushsection .text\n"
        ".globl dlopen\n"
        ".type dlopen, @function\n"
        "dlopen:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    push %rsi\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    call choose_opening\n"
        "    pop %rsi\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    mov %rax, %rdi\n"
        "    jmp *%rdx\n"
        "    .cfi_endproc\n"
        ".size dlopen, . - dlopen\n"
        ".popsection");

#endif
