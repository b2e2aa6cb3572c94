#include "cli/doctor/program.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/nvidia_libraries.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/contents.h"
#include "cli/doctor/libraries.h"
#include "cli/doctor/loader.h"
#include "cli/doctor/names.h"
#include "guest/exec/lists.h"

/* The driver has no symbol versions, so once ours is loaded, it answers for any later one. */
static void check_rival(const struct binary *program, const struct binary *library, bool has_driver)
{
    if (has_driver && after(library->soname, "libcuda.so"))
        note_other_driver(library->path, program->path);
    else if (findings->as_it_stands)
        found(FAULT,
              "%s would load %s, which is not vgpu's. NVIDIA's own libraries stop after cuInit on "
              "a replaced driver. Start it with \"vgpu run\", which preloads all of vgpu's.",
              program->path, library->path);
    else
        found(FAULT,
              "%s would load %s, which vgpu does not replace. Use a build for CUDA 12 or 13.",
              program->path, library->path);
}

/* True if any of them uses CUDA. */
static bool check_libraries(const struct binary *program, const struct buffer *paths)
{
    bool uses_cuda = false, has_driver = false;
    for (size_t at = 0; at < paths->size; at += strlen((char *)paths->data + at) + 1) {
        struct binary library;
        struct error error;
        if (!binary_open(&library, (char *)paths->data + at, &error)) {
            found(FAULT, "%s", error.text);
            continue;
        }
        if (library_is_ours(library.path))
            has_driver |= library.soname && after(library.soname, "libcuda.so");
        else if (library.soname && library_is_carried(library.soname))
            check_rival(program, &library, has_driver);
        else if (library_needs_private_tables(library.soname))
            uses_cuda |= found(WARNING,
                               "%s loads %s, which does not work on vgpu. It starts, and fails if "
                               "it calls that library. Avoid the features that need it.",
                               program->path, library.path);
        else
            uses_cuda |= check_contents(&library, WARNING);
        binary_close(&library);
    }
    return uses_cuda;
}

static void note_drivers_on_own_path(const struct binary *binary)
{
    int origin = (int)(strrchr(binary->path, '/') - binary->path);
    for (struct entry entry = {0}; entry_next(binary->search_path, ":", &entry);) {
        const char *rest = after(entry.text, "$ORIGIN");
        rest = rest ? rest : after(entry.text, "${ORIGIN}");
        const char *start = rest ? rest : entry.text;
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s%.*s", rest ? origin : 0, binary->path,
                 (int)(entry.text + entry.length - start), start);
        note_other_drivers_in(folder, "the program's own search path");
    }
}

static bool check_preloading(const struct binary *binary)
{
    if (binary->is_executable && !binary->is_dynamic)
        return found(FAULT,
                     "%s is linked statically as a whole, so no library can be preloaded "
                     "into it. Link it dynamically.",
                     binary->path);
    if (binary->is_executable && binary->changes_user)
        return found(FAULT,
                     "%s is setuid or setgid, or has capabilities, so the loader ignores "
                     "vgpu's libraries. Run a plain copy of it.",
                     binary->path);
    return true;
}

bool check_file(const char *path, const char *first_folders, enum file_role role)
{
    check_begin("program");
    size_t first = findings->count;
    struct binary binary;
    struct error error;
    if (!binary_open(&binary, path, &error))
        return found(FAULT, "%s", error.text);
    struct buffer libraries = {0};
    /* Any other library may count on the program that opens it for some symbols. */
    if (check_preloading(&binary))
        check_loading(&binary, first_folders, binary.is_executable || first_folders, &libraries);
    bool uses_cuda = check_contents(&binary, FAULT);
    uses_cuda |= check_libraries(&binary, &libraries);
    note_drivers_on_own_path(&binary);
    if (role == SERVER_BACKEND && has_only_older_code(&binary))
        found(FAULT,
              "%s was not built for compute capability %u.%u itself, so Ollama passes the GPU "
              "over. Use a build that names it in CMAKE_CUDA_ARCHITECTURES.",
              path, findings->host.arch / 10, findings->host.arch % 10);
    buffer_free(&libraries);
    binary_close(&binary);
    if (findings_have_fault(first))
        return false;
    if (role == SERVER)
        return found(OK, "%s can start", path);
    if (!uses_cuda)
        return found(WARNING,
                     "%s and its libraries import nothing from CUDA. If it opens a plug-in "
                     "that does, check that file.",
                     path);
    return found(OK, "%s can use the GPU", path);
}

static bool search_path(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    for (struct entry folder = {0}; entry_next(folders, ":", &folder);) {
        char candidate[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s%s%s", (int)folder.length, folder.text,
                 folder.length ? "/" : "", name);
        struct stat file;
        if (access(candidate, X_OK) == 0 && stat(candidate, &file) == 0 && S_ISREG(file.st_mode))
            return realpath(candidate, path);
    }
    return false;
}

bool check_program(const char *program)
{
    check_begin("program");
    char path[PATH_MAX];
    struct stat file;
    bool on_path = !strchr(program, '/') && search_path(program, path);
    if ((!on_path && !realpath(program, path)) || stat(path, &file) < 0)
        return found(FAULT, "cannot find %s: %s. Check its name and PATH.", program,
                     strerror(errno));
    if (S_ISDIR(file.st_mode) || !strcmp(strrchr(path, '/'), "/ollama"))
        return check_ollama(path, S_ISDIR(file.st_mode));
    return check_file(path, NULL, ANY_FILE);
}
