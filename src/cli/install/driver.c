#include "cli/install/driver.h"

#include <stdlib.h>

#include "guest/exec/lists.h"

#define KERNEL_DRIVER "/proc/driver/nvidia/version"

/* The loader's own folders, and those where distributions and container runtimes put the driver. */
static const char *const usual_folders[] = {
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu/nvidia/current",
    "/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/usr/local/nvidia/lib64",
    "/usr/lib/wsl/lib",
};

static bool refuse(const struct root *root, const char *path, struct error *error)
{
    return fail(error,
                "%.100s%.150s belongs to NVIDIA's driver, which vgpu's libraries would hide. "
                "Nothing was changed. Remove that driver if this machine has no GPU of its own, or "
                "start single programs with \"vgpu run\".",
                root->prefix, path);
}

/* The toolkit's stubs are only for linking, and a link that leads nowhere hides nothing. */
static bool is_driver(const struct root *root, const char *path, void *error)
{
    char file[PATH_MAX];
    return root_resolve(root, path, file) && !strstr(file, "/stubs/") &&
           !is_guest_library((struct entry){file, strlen(file)}) && !refuse(root, path, error);
}

static bool holds_driver(const struct root *root, const char *folder, struct error *error)
{
    return root_find(root, folder, "libcuda.so*", is_driver, error) ||
           root_find(root, folder, "libnvidia-ml.so*", is_driver, error);
}

static bool lists_driver(const struct root *root, const char *configuration, void *error)
{
    char *text = root_read(root, configuration);
    bool found = false;
    for (char *rest = text, *line; !found && (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        line[strcspn(line, " \t\r#")] = '\0';
        found = *line == '/' && holds_driver(root, line, error);
    }
    free(text);
    return found;
}

bool driver_is_absent(const struct root *root, struct error *error)
{
    if (root_has(root, KERNEL_DRIVER))
        return refuse(root, KERNEL_DRIVER, error);
    for (size_t i = 0; i < COUNT_OF(usual_folders); i++)
        if (holds_driver(root, usual_folders[i], error))
            return false;
    return !lists_driver(root, "/etc/ld.so.conf", error) &&
           !root_find(root, "/etc/ld.so.conf.d", "*.conf", lists_driver, error);
}
