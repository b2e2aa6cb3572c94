/* What a confined process inherits, and how its sandbox is described to it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/nvidia_libraries.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/steps.h"

#define LAYERS_AND_UID "VGPU_SANDBOX"
#define READABLE "VGPU_SANDBOX_READABLE"
#define DEVICES "VGPU_SANDBOX_DEVICES"
#define FOLDER "VGPU_WORKER_FOLDER"

/* Prefixes: the settings of vgpu, the loader, the driver, the libraries and the sanitizers. */
static const char *const inherited[] = {
    "VGPU_",    "LD_LIBRARY_PATH=", "CUDA_",          "NVIDIA_TF32_OVERRIDE=", "OPENBLAS_",
    "OPENSSL_", "ASAN_OPTIONS=",    "UBSAN_OPTIONS=", "TSAN_OPTIONS=",         DESCRIBED_VARIABLES};

static bool is_inherited(const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        if (!strncmp(variable, inherited[i], strlen(inherited[i])))
            return true;
    return false;
}

static void clean_environment(void)
{
    char **kept = environ;
    for (char **variable = environ; variable && *variable; variable++)
        if (is_inherited(*variable))
            *kept++ = *variable;
    if (kept)
        *kept = NULL;
}

static bool is_behind_closed_doors(const struct sandbox *sandbox)
{
    return sandbox_has(sandbox, LAYER_UID) && !sandbox_has(sandbox, LAYER_MOUNTS);
}

/* A tenant's uid cannot pass through a private home folder, but it can start from a descriptor. */
static bool open_library_path(void)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    if (!path)
        return true;
    struct buffer longer = {0};
    char *copy = strdup(path), *rest = copy;
    bool made = copy && buffer_append(&longer, path, strlen(path));
    for (const char *folder; made && (folder = strsep(&rest, ":"));) {
        int fd = *folder == '/' ? open(folder, O_PATH | O_DIRECTORY) : -1;
        char link[32];
        if (fd >= 0)
            made = buffer_append(&longer, link, sprintf(link, ":/proc/self/fd/%d", fd));
    }
    made = made && buffer_append(&longer, "", 1) &&
           setenv("LD_LIBRARY_PATH", (char *)longer.data, 1) == 0;
    buffer_free(&longer);
    free(copy);
    return made;
}

static bool set_or_unset(const char *name, const char *value)
{
    return (value ? setenv(name, value, 1) : unsetenv(name)) == 0;
}

bool sandbox_export(const struct sandbox *sandbox)
{
    if (sandbox_has(sandbox, LAYER_ENVIRONMENT))
        clean_environment();
    char text[32];
    snprintf(text, sizeof text, "%u %u", sandbox->layers, sandbox->uid);
    return set_or_unset(LAYERS_AND_UID, text) && set_or_unset(READABLE, sandbox->readable) &&
           set_or_unset(DEVICES, sandbox->devices) && set_or_unset(FOLDER, sandbox->folder) &&
           (!sandbox->readable || !is_behind_closed_doors(sandbox) || open_library_path());
}

bool sandbox_import(struct sandbox *sandbox)
{
    char *text = getenv(LAYERS_AND_UID);
    if (!text)
        return false;
    sandbox->layers = strtoul(text, &text, 10);
    sandbox->uid = strtoul(text, NULL, 10);
    sandbox->readable = getenv(READABLE);
    sandbox->devices = getenv(DEVICES);
    sandbox->folder = getenv(FOLDER);
    return true;
}

bool announce_folder(const struct sandbox *sandbox, struct error *error)
{
    const char *folder = sandbox->folder;
    if (!folder)
        return true;
    char link[32], cache[PATH_MAX + 16];
    if (is_behind_closed_doors(sandbox)) {
        int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            return fail(error, "cannot open %.300s: %s. Check the state folder.", folder,
                        strerror(errno));
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        folder = link;
    }
    snprintf(cache, sizeof cache, "%s/compute-cache", folder);
    return (set_or_unset("CUDA_CACHE_PATH", cache) && set_or_unset("HOME", folder) &&
            set_or_unset("TMPDIR", folder) && set_or_unset(FOLDER, folder)) ||
           fail(error, "out of memory");
}
