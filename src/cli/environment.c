#include "cli/environment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/address.h"
#include "base/nvidia_libraries.h"
#include "base/paths.h"
#include "guest/exec/lists.h"

static bool is_readable(const char *folder, const char *file, struct error *error)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return access(path, R_OK) == 0 ||
           fail(error, "cannot read %.300s: %s. Build or install vgpu again.", path,
                strerror(errno));
}

bool environment_guest_folder(char folder[PATH_MAX], struct error *error)
{
    if (!path_beside_program("../lib/vgpu/guest", folder, error))
        return false;
    if (strpbrk(folder, ":;$"))
        return fail(error,
                    "the loader cannot use %.300s, as it holds ':', ';' or '$'. Move vgpu to "
                    "another folder.",
                    folder);
    for (size_t i = 0; i < COUNT_OF(carried_libraries); i++)
        if (!is_readable(folder, carried_libraries[i].file, error))
            return false;
    return is_readable(folder, "libvgpu-exec.so", error);
}

static bool is_tool_folder(struct entry entry)
{
    return entry_ends_with(entry, "/lib/vgpu/bin");
}

bool environment_preloads_first(struct entry entry)
{
    return !library_is_carried(entry_file_name(entry).text);
}

/* Puts ours before all but those that stay ahead, and drops what an outer "vgpu run" added. */
static bool lead_list(const char *variable, const char *ours, const char *separators,
                      bool (*is_outer)(struct entry), bool (*stays_ahead)(struct entry),
                      struct error *error)
{
    const char *old = getenv(variable);
    char *value = malloc(strlen(ours) + (old ? strlen(old) : 0) + 2);
    if (!value)
        return fail(error, "out of memory");
    char *end = value;
    for (struct entry entry = {0}; stays_ahead && entry_next(old, separators, &entry);) {
        if (!is_outer(entry) && stays_ahead(entry)) {
            end = mempcpy(end, entry.text, entry.length);
            *end++ = ':';
        }
    }
    end = stpcpy(end, ours);
    for (struct entry entry = {0}; entry_next(old, separators, &entry);) {
        if (!is_outer(entry) && !(stays_ahead && stays_ahead(entry))) {
            *end++ = ':';
            end = mempcpy(end, entry.text, entry.length);
        }
    }
    *end = '\0';
    setenv(variable, value, 1);
    free(value);
    return true;
}

static int is_library_file(const struct dirent *file)
{
    return fnmatch("libvgpu-*.so", file->d_name, 0) == 0;
}

char *environment_preload_list(const char *folder, const char *seen_as, struct error *error)
{
    struct dirent **files;
    int count = scandir(folder, &files, is_library_file, versionsort);
    if (count < 0) {
        fail(error, "cannot list %.300s: %s. Build or install vgpu again.", folder,
             strerror(errno));
        return NULL;
    }
    bool bare = strchr(seen_as, ' ');
    char *list = malloc(count * (strlen(seen_as) + NAME_MAX + 2) + 1), *end = list;
    /* Backwards, so that a look-up with no symbol version finds CUDA 13 ahead of 12. */
    while (count--) {
        if (list)
            end += sprintf(end, "%s%s%s%s", bare ? "" : seen_as, bare ? "" : "/",
                           files[count]->d_name, count ? ":" : "");
        free(files[count]);
    }
    free(files);
    if (!list)
        fail(error, "out of memory");
    return list;
}

/* Preloaded, because programs such as Ollama put their own copies first on the search path. */
static bool preload_libraries(const char *folder, struct error *error)
{
    char *list = environment_preload_list(folder, folder, error);
    bool done = list && lead_list("LD_PRELOAD", list, PRELOAD_SEPARATORS, is_guest_library,
                                  environment_preloads_first, error);
    free(list);
    return done;
}

/* The folder holds nvidia-smi. With no PATH, programs search a default one, which must stay. */
static bool add_tools(const char *guest_folder, struct error *error)
{
    char folder[PATH_MAX];
    if (confstr(_CS_PATH, folder, sizeof folder))
        setenv("PATH", folder, 0);
    snprintf(folder, sizeof folder, "%.*s/bin", (int)(strrchr(guest_folder, '/') - guest_folder),
             guest_folder);
    return lead_list("PATH", folder, ":", is_tool_folder, NULL, error);
}

static bool add_libraries(struct error *error)
{
    char folder[PATH_MAX];
    unsetenv("VGPU_INHERIT");
    return environment_guest_folder(folder, error) && preload_libraries(folder, error) &&
           lead_list("LD_LIBRARY_PATH", folder, FOLDER_SEPARATORS, is_guest_folder, NULL, error) &&
           add_tools(folder, error);
}

/* The program may change its folder before it first calls CUDA. */
static bool set_path(const char *variable, const char *prefix, const char *path,
                     struct error *error)
{
    char folder[PATH_MAX] = "", value[2 * PATH_MAX + 16];
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return fail(error, "cannot name the current folder: %s", strerror(errno));
    snprintf(value, sizeof value, "%s%s%s%s", prefix, folder, *folder ? "/" : "", path);
    setenv(variable, value, 1);
    return true;
}

static bool holds_other_data(const char *path)
{
    static const char opening[] = "pid=";
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || !file.st_size)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    char start[sizeof opening] = "";
    bool is_trace = read(fd, start, strlen(opening)) > 0 && !strcmp(start, opening);
    close(fd);
    return !is_trace;
}

static bool start_trace(const char *typed, struct error *error)
{
    char trace[PATH_MAX];
    if (!path_as_typed(typed, trace, error))
        return fail_context(error, "--trace");
    if (holds_other_data(trace))
        return fail(error,
                    "--trace would overwrite %.300s, which is not a trace. Name a new file, as in "
                    "\"--trace calls.log -- COMMAND\".",
                    trace);
    int fd = open(trace, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(error, "cannot write the trace to %.300s: %s. Choose another file.", trace,
                    strerror(errno));
    close(fd);
    return set_path("VGPU_TRACE", "", trace, error);
}

bool environment_prepare(const char *server, const char *trace, struct error *error)
{
    struct address address;
    return address_parse(server, &address, error) && add_libraries(error) &&
           (!trace || start_trace(trace, error)) &&
           set_path("VGPU_SERVER", "unix:", address_path(&address), error);
}
