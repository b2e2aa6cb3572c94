/* vgpu tenant: changes and shows the tenant store, and tells a running vgpud of each change. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/tenant/listing.h"
#include "link/pci/host_file.h"

static const char *name_of(const struct request *request)
{
    return request->change.to.key.tenant;
}

static bool has_address(const struct tenant *tenant, const struct address *address)
{
    for (size_t i = 0; i < tenant->address_count; i++)
        if (address_same(&tenant->addresses[i], address))
            return true;
    return false;
}

/* A running vgpud does this itself. */
static bool wipe_lost_files(const struct tenant *before, const struct tenant *after,
                            struct error *error)
{
    bool wiped = true;
    for (size_t i = 0; i < before->address_count; i++) {
        const struct address *address = &before->addresses[i];
        if (address->kind == ADDRESS_PCI && !has_address(after, address))
            wiped &= pci_file_wipe(address_path(address), error);
    }
    return wiped || fail_context(error, "the change is saved");
}

/* "before" is the tenant as it was, or NULL if it has lost no address. */
static bool announce(const struct request *request, const struct tenant *before,
                     struct error *error)
{
    bool heard;
    const char *kind = request->action == TENANT_RELEASE ? ADMIN_RELEASE : ADMIN_RELOAD;
    if (!state_announce_change(&request->state, kind, name_of(request), &heard, error))
        return fail_context(error, "the change is saved, but not in effect in the running vgpud");
    if (heard)
        return true;
    log_line("vgpu", "saved in %s, which no vgpud is using. Start one on it, or check --state.",
             request->state.path);
    return !before || wipe_lost_files(before, &request->change.to, error);
}

static bool read_stored(const struct request *request, struct tenant *tenant, struct error *error)
{
    return tenant_read(request->state.path, name_of(request), tenant, error);
}

static bool add_tenant(const struct request *request, struct error *error)
{
    return store_add(&request->state, &request->change, error) && announce(request, NULL, error);
}

/* The default tenant exists as far as users can tell, even before the database does. */
static bool create_if_default(const struct request *request, struct error *error)
{
    return strcmp(name_of(request), DEFAULT_TENANT) != 0 || store_create(&request->state, error);
}

static bool change_tenant(const struct request *request, struct error *error)
{
    struct tenant before;
    return create_if_default(request, error) && read_stored(request, &before, error) &&
           store_change(&request->state, &request->change, error) &&
           announce(request, request->change.addresses ? &before : NULL, error);
}

static bool remove_tenant(const struct request *request, struct error *error)
{
    struct tenant before;
    if (!read_stored(request, &before, error) ||
        !store_remove(&request->state, name_of(request), error))
        return false;
    bool announced = announce(request, &before, error);
    return state_remove_tenant_folder(&request->state, name_of(request), error)
               ? announced
               : fail_context(error, "the tenant is removed");
}

static bool print_key(const struct request *request, struct error *error)
{
    struct tenant tenant;
    bool renews = request->change.new_key;
    if (!create_if_default(request, error) ||
        (renews && !store_change(&request->state, &request->change, error)) ||
        !read_stored(request, &tenant, error))
        return false;
    if (request->folder_is_new)
        log_line("vgpu",
                 "%s did not exist, so this key is new. Start vgpud on it, or check --state.",
                 request->state.path);
    char text[KEY_TEXT_SIZE];
    key_format(&tenant.key, text);
    puts(text);
    return !renews || announce(request, NULL, error);
}

static bool (*const actions[])(const struct request *request, struct error *error) = {
    [TENANT_ADD] = add_tenant,           [TENANT_SET] = change_tenant,
    [TENANT_REMOVE] = remove_tenant,     [TENANT_KEY] = print_key,
    [TENANT_QUARANTINE] = change_tenant, [TENANT_RELEASE] = change_tenant,
    [TENANT_LIST] = listing_print,
};

int command_tenant(int argc, char **argv)
{
    struct request request;
    struct error error;
    if (request_parse(argc, argv, &request, &error) && actions[request.action](&request, &error) &&
        (fflush(stdout) == 0 || fail(&error, "cannot write the output: %s", strerror(errno))))
        return EXIT_SUCCESS;
    log_line("vgpu", "%s", error.text);
    return EXIT_FAILURE;
}
