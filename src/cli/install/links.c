#include "cli/install/links.h"

#include <stdio.h>
#include <string.h>

#include "base/nvidia_libraries.h"
#include "base/paths.h"
#include "cli/install/service.h"

#define AGENT_IN_TREE "lib/systemd/system/" AGENT_UNIT
#define DRIVER "libcuda.so.1"

/* One that the loader searches by itself, so that its cache need not change. */
static const char *library_folder(const struct root *root)
{
    static const char multiarch[] = "/usr/lib/x86_64-linux-gnu", lib64[] = "/usr/lib64";
    return root_has_folder(root, multiarch) ? multiarch
           : root_has_folder(root, lib64)   ? lib64
                                            : "/usr/lib";
}

static bool add(struct record *record, const char *folder, const char *tree, const char *file,
                struct error *error)
{
    char path[PATH_MAX], target[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, strrchr(file, '/'));
    snprintf(target, sizeof target, "%s/%s", tree, file);
    return !strcmp(path, target) || record_add_link(record, path, target, error);
}

static bool add_library(struct record *record, const char *tree, const char *name,
                        struct error *error)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "lib/vgpu/guest/%s", name);
    return add(record, library_folder(&record->root), tree, file, error);
}

static bool add_libraries(struct record *record, const char *tree, struct error *error)
{
    const struct root *root = &record->root;
    char path[PATH_MAX], resolved[PATH_MAX];
    snprintf(path, sizeof path, "%s/" DRIVER, library_folder(root));
    if (root_has(root, path) && !record_owns_link(record, path) &&
        !root_resolve(root, path, resolved))
        return fail(error, "%.150s%.200s is in the way, and leads nowhere. Remove it.",
                    root->prefix, path);
    for (size_t i = 0; i < COUNT_OF(carried_libraries); i++)
        if (!add_library(record, tree, carried_libraries[i].soname, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(carried_parts); i++)
        if (!add_library(record, tree, carried_parts[i].soname, error))
            return false;
    /* A driver's package has these as well. The toolkit's names for the linker are left to it. */
    if (!add_library(record, tree, "libcuda.so", error) ||
        !add_library(record, tree, "libnvidia-ml.so", error))
        return false;
    return root_has(root, "/usr/bin/nvidia-smi") ||
           add(record, "/usr/local/bin", tree, "lib/vgpu/bin/nvidia-smi", error);
}

static bool add_agent(struct record *record, const char *tree, struct error *error)
{
    char unit[PATH_MAX];
    /* The host's package has no agent. */
    if (!path_beside_program("../" AGENT_IN_TREE, unit, error))
        return true;
    bool is_known = unit_find(&record->root, AGENT_UNIT, unit) && !record_owns_link(record, unit);
    /* The unit names its program without a folder, so that the tree can be moved. */
    return (is_known || (add(record, "/usr/local/bin", tree, "bin/vgpu", error) &&
                         add(record, LOCAL_UNITS, tree, AGENT_IN_TREE, error))) &&
           add(record, LOCAL_UNITS "/multi-user.target.wants", tree, AGENT_IN_TREE, error);
}

bool links_add(struct record *record, const char *tree, struct error *error)
{
    return add_libraries(record, tree, error) && add_agent(record, tree, error) &&
           add(record, LOCAL_UNITS, tree, "lib/vgpu/systemd/" RETRY_UNIT "@.service", error);
}
