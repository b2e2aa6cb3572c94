#include "guest/core/foreign_code.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/nvidia_libraries.h"
#include "guest/core/report.h"

#define NEEDS_TABLE "needs a private driver table that vgpu does not have"
#define DO_WITHOUT "the program without the feature that uses it"

enum foreign_need {
    NEEDS_RUNTIME_TABLE, /* so it holds NVIDIA's runtime */
    NEEDS_OTHER_TABLE,
    NEEDS_PRIVATE_FUNCTION,
};

/* Of NVIDIA's code that may be a carried library, and so the one that has read a handle. */
static atomic_bool has_spoken_of_a_copy;

/* The path of the file that holds this address, which is empty for the program itself. */
static const char *file_at(const void *address, const char *otherwise)
{
    Dl_info symbol;
    struct link_map *file;
    return dladdr1(address, &symbol, (void **)&file, RTLD_DL_LINKMAP) ? file->l_name : otherwise;
}

/* The loader may know it by a link that has NVIDIA's name. */
static bool is_ours(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && library_file_is_ours(basename(real));
}

static bool is_nvidias(const char *path)
{
    return library_needs_private_tables(basename(path)) || library_is_carried(basename(path));
}

/* Such as cuFile, which works but for some features. Any other caller may be only a binding. */
static bool looks_like_nvidias(const char *path)
{
    return !strncmp(basename(path), "libcu", 5) || !strncmp(basename(path), "libnv", 5);
}

/* Frames of pthread_once lie between a library's own. */
static bool is_libc(const char *path)
{
    return library_suffix(basename(path), "libc") || library_suffix(basename(path), "libpthread");
}

/* Our caller. NVIDIA's libraries call each other, so of those it is the one that was called first.
 */
static const char *calling_file(void)
{
    void *frames[64];
    const char *caller = NULL;
    /* The first frame is ours, or that of a sanitizer's backtrace. */
    for (int i = 1, count = backtrace(frames, COUNT_OF(frames)); i < count; i++) {
        const char *file = file_at(frames[i], "");
        if (file == caller || is_libc(file) || is_ours(file))
            continue;
        if (!is_nvidias(file))
            return caller ? caller : file;
        caller = file;
    }
    return caller ? caller : "";
}

/* A library in several files, as libNAME.so and libNAME_part.so, counts as one. */
static bool is_first_mention(const char *path)
{
    char key[NAME_MAX + 8];
    const char *name = basename(path);
    snprintf(key, sizeof key, "file %.*s", (int)strcspn(name, is_nvidias(path) ? "._" : ""), name);
    return report_is_first(key);
}

static void report_other(const char *path, enum foreign_need need)
{
    const char *name = *path ? path : program_invocation_name;
    if (need == NEEDS_RUNTIME_TABLE)
        report(
            "%s has NVIDIA's runtime linked statically, which " NEEDS_TABLE ". %s.", name,
            *path ? "If you can, rebuild it with \"nvcc -cudart shared\". Otherwise run " DO_WITHOUT
                  : "Rebuild it with \"nvcc -cudart shared\", or start an unstripped program "
                    "with \"vgpu run\"");
    else
        report("%s %s. If it has a library that vgpu carries linked statically, link that "
               "dynamically. Otherwise run the program without the feature that needs it.",
               name,
               need == NEEDS_OTHER_TABLE
                   ? NEEDS_TABLE
                   : "needs private functions of NVIDIA's libraries that vgpu does not have");
}

static void report_file(const char *path, enum foreign_need need)
{
    const char *name = basename(path);
    if (!is_first_mention(path))
        return;
    if (!library_needs_private_tables(name))
        has_spoken_of_a_copy = true;
    if (library_needs_private_tables(name))
        report("%s is a library that vgpu does not carry, and needs private parts of NVIDIA's "
               "driver. Run " DO_WITHOUT ".",
               path);
    else if (library_replacing(name))
        report("%s is NVIDIA's own, and " NEEDS_TABLE ". Start the program with \"vgpu run\", "
               "which replaces it.",
               path);
    else if (library_is_carried(name))
        report("%s is a version that vgpu does not carry, and needs private parts of NVIDIA's "
               "driver. Use a build for CUDA 12 or 13, and start it with \"vgpu run\".",
               path);
    else
        report_other(path, need);
}

void foreign_report_table(const void *id, bool is_the_runtimes)
{
    const char *caller = calling_file();
    report_file(is_nvidias(caller) ? caller : file_at(id, caller),
                is_the_runtimes ? NEEDS_RUNTIME_TABLE : NEEDS_OTHER_TABLE);
}

void foreign_report_private_call(void)
{
    report_file(calling_file(), NEEDS_PRIVATE_FUNCTION);
}

/* Stops at NVIDIA's copy of a described library, and leaves its path. */
static int find_copy(struct dl_phdr_info *file, size_t size, void *path)
{
    (void)size;
    static const struct carried_library described[] = {DESCRIBED_LIBRARIES};
    for (size_t i = 0; i < COUNT_OF(described); i++)
        if (library_suffix(basename(file->dlpi_name), described[i].soname) &&
            !is_ours(file->dlpi_name))
            return snprintf(path, PATH_MAX, "%s", file->dlpi_name);
    return 0;
}

void foreign_report_reader(void)
{
    char path[PATH_MAX];
    if (atomic_exchange(&has_spoken_of_a_copy, true))
        return;
    if (dl_iterate_phdr(find_copy, path))
        report_file(path, NEEDS_OTHER_TABLE);
    else
        report("%s has passed one of vgpu's handles to code that looks inside it, as NVIDIA's "
               "libraries do when they are linked statically. Link them dynamically.",
               program_invocation_name);
}

void foreign_report_call(const char *function)
{
    if (!report_is_first(function))
        return;
    const char *caller = calling_file();
    if (is_nvidias(caller))
        report_file(caller, NEEDS_PRIVATE_FUNCTION);
    else if (looks_like_nvidias(caller))
        report("%s calls %s, which is not supported. Run the program without the feature that "
               "needs it.",
               caller, function);
    else
        report_unsupported(function);
}
