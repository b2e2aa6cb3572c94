#include "cli/doctor/contents.h"

#include <stdlib.h>

#include "base/fatbin.h"
#include "base/paths.h"
#include "cli/doctor/host_libraries.h"
#include "cli/doctor/names.h"
#include "guest/exec/runtime_marks.h"

enum {
    HIGHEST_ARCH = 200
};

/* The names, each between two line ends. NULL, with a finding, if the list cannot be read. */
static const char *unsupported_functions(void)
{
    static char *list;
    static bool tried;
    if (tried)
        return list;
    tried = true;
    char path[PATH_MAX], *text = NULL;
    size_t capacity;
    struct error error;
    FILE *file = path_beside_program("../lib/vgpu/guest/unsupported.txt", path, &error)
                     ? fopen(path, "re")
                     : NULL;
    if (!file) {
        found(WARNING, "imports are unchecked, as vgpu's unsupported.txt cannot be read. Build or "
                       "install vgpu again.");
        return NULL;
    }
    if (asprintf(&list, "\n%s\n", getdelim(&text, &capacity, '\0', file) > 0 ? text : "") < 0)
        list = NULL;
    free(text);
    fclose(file);
    return list;
}

struct imports {
    unsigned count, libraries;
    struct names unsupported;
};

static void note_import(const char *name, bool is_defined, void *context)
{
    struct imports *imports = context;
    if (is_defined || !is_cuda_name(name))
        return;
    imports->count++;
    imports->libraries |= host_libraries_of(name);
    /* nvcc imports it everywhere, and calls it only where __cudaRegisterManagedVar is imported. */
    if (!strcmp(name, "__cudaInitModule"))
        return;
    char line[256];
    snprintf(line, sizeof line, "\n%s\n", name);
    if (unsupported_functions() && strstr(unsupported_functions(), line))
        names_add(&imports->unsupported, name, strlen(name));
}

static bool check_imports(const struct binary *binary, enum level worst)
{
    struct imports imports = {0};
    binary_visit_symbols(binary, SHT_DYNSYM, note_import, &imports);
    if (imports.unsupported.count)
        found(
            WARNING,
            "%s imports functions that are not supported: %s. It loads, and they fail if it calls "
            "them. Avoid the features that need them.",
            binary->path, imports.unsupported.text);
    check_host_libraries(imports.libraries, binary->path, worst);
    return imports.count;
}

static void note_mark(const char *name, bool is_defined, void *marks)
{
    *(unsigned *)marks |= is_defined ? runtime_mark(name) : 0;
}

static bool holds_text(Elf_Data data, const char *text)
{
    return data.d_size && memmem(data.d_buf, data.d_size, text, strlen(text));
}

/* Stripping leaves the runtime's strings: its errors, and what it asks of the driver. */
static bool holds_runtime(const struct binary *binary)
{
    Elf_Data constants = binary_section(binary, ".rodata");
    return holds_text(constants, "cudaErrorCudartUnloading") &&
           holds_text(constants, "libcuda.so.1") && holds_text(constants, "cuGetExportTable");
}

static bool check_static_runtime(const struct binary *binary, enum level worst)
{
    unsigned marks = 0;
    binary_visit_symbols(binary, SHT_SYMTAB, note_mark, &marks);
    if (!(marks & MARK_RUNTIME) && !holds_runtime(binary))
        return false;
    const char *obstacle = !binary->is_executable    ? "in a shared library"
                           : !(marks & MARK_RUNTIME) ? "in a stripped executable"
                           : !runtime_major(marks)   ? "older than CUDA 12"
                                                     : NULL;
    if (obstacle)
        found(worst,
              "%s has NVIDIA's runtime linked statically, and vgpu cannot replace one %s. Rebuild "
              "it with CUDA 12 or 13 and \"nvcc -cudart shared\".",
              binary->path, obstacle);
    else
        found(OK, "%s has CUDA %d's runtime linked statically, which \"vgpu run\" redirects",
              binary->path, runtime_major(marks));
    return true;
}

/* As 90 for PTX 9.0. CUDA 12.6 brought no new version, which left later ones a step behind. */
static unsigned newest_ptx(int driver_version)
{
    unsigned major = driver_version / 1000, minor = driver_version % 1000 / 10;
    return (major - 4) * 10 + (major == 12 && minor >= 6 ? minor - 1 : minor);
}

/* nvcc's link step adds a module of machine code with no function in it, which is never loaded. */
static bool is_empty_module(const uint8_t *fatbin, size_t size)
{
    struct fatbin_entry entry;
    struct error error;
    for (unsigned arch = 0; arch < HIGHEST_ARCH; arch++)
        if (fatbin_choose(fatbin, size, arch, IMAGE_CUBIN, &entry, &error) == FATBIN_FOUND)
            return entry.compression == FATBIN_PLAIN &&
                   !memmem(entry.payload, entry.payload_size, ".text.", strlen(".text."));
    return false;
}

static bool has_exact_code(const uint8_t *fatbin, size_t size, enum image_kind kind)
{
    struct fatbin_entry entry;
    struct error error;
    unsigned arch = findings->host.arch;
    return fatbin_choose(fatbin, size, arch, kind, &entry, &error) == FATBIN_FOUND &&
           entry.arch == arch;
}

struct modules {
    unsigned usable, unusable, newest_ptx;
    unsigned exact; /* have code for the device's very architecture */
    struct error cause;
};

static struct modules survey_modules(const uint8_t *bytes, size_t size)
{
    const struct host_facts *host = &findings->host;
    struct modules modules = {0};
    for (size_t at = 0; at + FATBIN_HEADER_SIZE <= size;) {
        if (!fatbin_is(bytes + at)) {
            at += sizeof(uint64_t);
            continue;
        }
        struct fatbin_entry entry;
        struct error error;
        enum fatbin_result result =
            fatbin_choose(bytes + at, size - at, host->arch, host->image_kinds, &entry, &error);
        if (result == FATBIN_FOUND) {
            modules.usable++;
            modules.exact += has_exact_code(bytes + at, size - at, IMAGE_PTX) ||
                             has_exact_code(bytes + at, size - at, IMAGE_CUBIN);
            if (entry.kind == IMAGE_PTX)
                modules.newest_ptx = max_u64(modules.newest_ptx, entry.version);
        } else if (!is_empty_module(bytes + at, size - at)) {
            modules.unusable++;
            modules.cause = error;
        }
        if (result == FATBIN_MALFORMED)
            break;
        at += align_up(fatbin_size(bytes + at), sizeof(uint64_t));
    }
    return modules;
}

static bool check_device_code(const struct binary *binary, enum level worst)
{
    Elf_Data section = binary_section(binary, ".nv_fatbin");
    struct modules modules = survey_modules(section.d_buf, section.d_size);
    if (modules.unusable)
        found(modules.usable ? WARNING : worst, "%u of the %u modules in %s cannot be loaded: %s.",
              modules.unusable, modules.usable + modules.unusable, binary->path,
              modules.cause.text);
    int driver = findings->host.driver_version;
    if (modules.newest_ptx > newest_ptx(driver))
        found(worst,
              "%s holds PTX %u.%u, which is too new for the host's driver: that is for CUDA %d.%d, "
              "and reads up to PTX %u.%u. Upgrade the driver, or use a build for an older CUDA.",
              binary->path, modules.newest_ptx / 10, modules.newest_ptx % 10, driver / 1000,
              driver % 1000 / 10, newest_ptx(driver) / 10, newest_ptx(driver) % 10);
    return section.d_size;
}

bool has_only_older_code(const struct binary *binary)
{
    Elf_Data section = binary_section(binary, ".nv_fatbin");
    struct modules modules = survey_modules(section.d_buf, section.d_size);
    return modules.usable && !modules.exact;
}

bool check_contents(const struct binary *binary, enum level worst)
{
    /* It holds NVIDIA's runtime, but nobody else can rebuild it, and it mostly does without. */
    if (binary->soname && library_suffix(binary->soname, "libcufile"))
        return found(WARNING,
                     "%s is cuFile, which works on vgpu only in its compatibility mode, and not in "
                     "streams. Avoid its calls that take a stream.",
                     binary->path);
    bool imports = check_imports(binary, worst);
    bool runtime = check_static_runtime(binary, worst);
    return check_device_code(binary, worst) || imports || runtime;
}
