#include "cli/install/driver.h"

#include <stdio.h>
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

static bool note(const char *path, char *found)
{
    snprintf(found, PATH_MAX, "%s", path);
    return true;
}

/* The toolkit's stubs are only for linking, and a link that leads nowhere hides nothing. */
static bool is_driver(const struct root *root, const char *path, void *found)
{
    char file[PATH_MAX];
    return root_resolve(root, path, file) && !strstr(file, "/stubs/") &&
           !is_guest_library((struct entry){file, strlen(file)}) && note(path, found);
}

bool driver_find_in(const struct root *root, const char *folder, char found[PATH_MAX])
{
    return root_find(root, folder, "libcuda.so*", is_driver, found) ||
           root_find(root, folder, "libnvidia-ml.so*", is_driver, found);
}

static bool lists_driver(const struct root *root, const char *configuration, void *found)
{
    char *text = root_read(root, configuration);
    bool listed = false;
    for (char *rest = text, *line; !listed && (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        line[strcspn(line, " \t\r#")] = '\0';
        listed = *line == '/' && driver_find_in(root, line, found);
    }
    free(text);
    return listed;
}

bool driver_find(const struct root *root, char found[PATH_MAX])
{
    if (root_has(root, KERNEL_DRIVER))
        return note(KERNEL_DRIVER, found);
    for (size_t i = 0; i < COUNT_OF(usual_folders); i++)
        if (driver_find_in(root, usual_folders[i], found))
            return true;
    return lists_driver(root, "/etc/ld.so.conf", found) ||
           root_find(root, "/etc/ld.so.conf.d", "*.conf", lists_driver, found);
}

bool driver_is_absent(const struct root *root, struct error *error)
{
    char path[PATH_MAX];
    return !driver_find(root, path) ||
           fail(error,
                "%.100s%.150s belongs to NVIDIA's driver, which vgpu's libraries would hide. "
                "Nothing was changed. Remove that driver if this machine has no GPU of its own, or "
                "start single programs with \"vgpu run\".",
                root->prefix, path);
}
