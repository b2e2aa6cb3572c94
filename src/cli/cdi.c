#include "cli/cdi.h"

#include <ctype.h>
#include <dirent.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"
#include "cli/environment.h"
#include "cli/machine.h"

#define KIND "vgpu.local/tenant"
#define SOCKET_MOUNT "/run/vgpu"

static const char *name_of(const struct address *socket)
{
    return strrchr(socket->text, '/') + 1;
}

static void folder_of(const struct address *socket, char folder[PATH_MAX])
{
    const char *path = address_path(socket);
    snprintf(folder, PATH_MAX, "%.*s", (int)(name_of(socket) - 1 - path), path);
}

static bool lies_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
}

static bool is_only_entry(const char *folder, const char *name, struct error *error)
{
    DIR *listing = opendir(folder);
    bool alone = true;
    for (const struct dirent *file; alone && listing && (file = readdir(listing));)
        alone = !strcmp(file->d_name, ".") || !strcmp(file->d_name, "..") ||
                !strcmp(file->d_name, name) ||
                fail(error, "%.200s would show %.100s to the container", folder, file->d_name);
    if (listing)
        closedir(listing);
    return alone;
}

/* The container gets the folder, since each start of vgpud makes the socket anew. */
static bool is_alone(const struct address *socket, const struct tenant *owner,
                     const struct tenant_list *all, const struct state *state, struct error *error)
{
    char folder[PATH_MAX];
    folder_of(socket, folder);
    if (lies_under(DEFAULT_SOCKET, folder) || lies_under(state->path, folder))
        return fail(error, "%.200s/ would show vgpud's own files to the container", folder);
    for (const struct tenant *other = all->tenants; other < all->tenants + all->count; other++)
        for (size_t i = 0; other->id != owner->id && i < other->address_count; i++)
            if (lies_under(address_path(&other->addresses[i]), folder))
                return fail(error, "%.200s would show the tenant \"%s\" to the container", folder,
                            other->key.tenant);
    return is_only_entry(folder, name_of(socket), error);
}

const struct address *cdi_socket(const char *state_folder, const struct tenant *tenant,
                                 struct error *error)
{
    struct state state;
    struct tenant_list all;
    if (!state_locate(state_folder, &state, error) || !store_list(&state, &all, error))
        return NULL;
    fail(error, "%s has no unix: address", tenant->key.tenant);
    const struct address *found = NULL;
    for (size_t i = 0; !found && i < tenant->address_count; i++)
        if (tenant->addresses[i].kind == ADDRESS_UNIX &&
            is_alone(&tenant->addresses[i], tenant, &all, &state, error))
            found = &tenant->addresses[i];
    free(all.tenants);
    return found;
}

static json_t *read_only_mount(const char *source, const char *target)
{
    return json_pack("{ss ss s[ssss]}", "hostPath", source, "containerPath", target, "options",
                     "bind", "ro", "nosuid", "nodev");
}

/* A program that looked for a GPU before vgpud was there would stay on the CPU. */
static json_t *wait_for_host(const char *command, const struct address *socket)
{
    return json_pack("{ss ss s[ssss]}", "hookName", "createRuntime", "path", command, "args",
                     "vgpu", "wait", "--server", socket->text);
}

bool cdi_print(const char *tenant, const struct address *socket, struct error *error)
{
    if (!isalnum((unsigned char)tenant[strlen(tenant) - 1]))
        return fail(error, "a CDI device's name must end in a letter or digit. Use a tenant whose "
                           "name does.");
    char libraries[PATH_MAX], folder[PATH_MAX], command[PATH_MAX];
    if (!environment_guest_folder(libraries, error) || !path_beside_program("vgpu", command, error))
        return false;
    char *preload = environment_preload_list(libraries, CONTAINER_LIBRARIES, error);
    if (!preload)
        return false;
    folder_of(socket, folder);
    json_t *edits = json_pack(
        "{s[s+ s+] s[oo] s[o]}", "env", "VGPU_SERVER=unix:" SOCKET_MOUNT "/", name_of(socket),
        "LD_PRELOAD=", preload, "mounts", read_only_mount(folder, SOCKET_MOUNT),
        read_only_mount(libraries, CONTAINER_LIBRARIES), "hooks", wait_for_host(command, socket));
    free(preload);
    /* The oldest version in which a device's name may start with a digit. */
    json_t *spec = json_pack("{ss ss s[{ss so}]}", "cdiVersion", "0.5.0", "kind", KIND, "devices",
                             "name", tenant, "containerEdits", edits);
    if (!spec)
        return fail(error, "JSON cannot hold %.200s or %.200s, as it is not UTF-8. Move it.",
                    address_path(socket), libraries);
    json_dumpf(spec, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(spec);
    return true;
}
