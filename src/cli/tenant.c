/* vgpu tenant: changes and shows the tenant store, and tells a running vgpud of each change. */
#include <errno.h>
#include <ftw.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/command_line.h"
#include "cli/commands.h"
#include "host/tenants/store.h"
#include "link/pci/host.h"

#define JSON_FORMAT 1

static const char usage[] =
    "Usage: vgpu tenant add NAME [--listen ADDR]...   create a tenant\n"
    "       vgpu tenant set NAME --listen ADDR...     replace its addresses\n"
    "       vgpu tenant remove NAME                   end its programs, and forget its key\n"
    "       vgpu tenant key NAME                      print its TLS key\n"
    "       vgpu tenant list [--json]\n"
    "\n"
    "A tenant is one VM, container or user of the GPU. A running vgpud follows changes at once.\n"
    "\n"
    "  --listen ADDR   where the tenant connects: unix:PATH, pci:FILE, tls://HOST:PORT, or\n"
    "                  vsock:CID:PORT with its VM's CID\n" STATE_OPTION_HELP "\n"
    "Example: vgpu tenant add vm1 --listen tls://0.0.0.0:7443 && vgpu tenant key vm1 > vm1.key\n";

struct request {
    struct state state;
    struct tenant tenant; /* the name and addresses that were typed */
    bool json;
    bool folder_is_new; /* --state named one that did not exist */
};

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

/* "before" is the tenant as it was, or NULL for a new one. */
static bool announce(const struct request *request, const struct tenant *before,
                     struct error *error)
{
    bool heard;
    if (!state_announce_change(&request->state, request->tenant.key.tenant, &heard, error))
        return fail_context(error, "the change is saved, but not in effect in the running vgpud");
    if (heard)
        return true;
    log_line("vgpu", "saved in %s, which no vgpud is using. Start one on it, or check --state.",
             request->state.path);
    return !before || wipe_lost_files(before, &request->tenant, error);
}

static bool read_stored(const struct request *request, struct tenant *tenant, struct error *error)
{
    return tenant_read(request->state.path, request->tenant.key.tenant, tenant, error);
}

static bool add_tenant(const struct request *request, struct error *error)
{
    return store_add(&request->state, &request->tenant, error) && announce(request, NULL, error);
}

/* The default tenant exists as far as users can tell, even before the database does. */
static bool create_if_default(const struct request *request, struct error *error)
{
    return strcmp(request->tenant.key.tenant, DEFAULT_TENANT) != 0 ||
           store_create(&request->state, error);
}

static bool set_tenant(const struct request *request, struct error *error)
{
    struct tenant before;
    return create_if_default(request, error) && read_stored(request, &before, error) &&
           store_set_addresses(&request->state, &request->tenant, error) &&
           announce(request, &before, error);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

/* Its compiled kernels must not pass to a later tenant of the same name. */
static bool remove_tenant(const struct request *request, struct error *error)
{
    const char *name = request->tenant.key.tenant;
    struct tenant before;
    if (!read_stored(request, &before, error) || !store_remove(&request->state, name, error))
        return false;
    bool announced = announce(request, &before, error);
    char folder[PATH_MAX];
    state_tenant_folder(&request->state, name, folder);
    if (nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
        return fail(error, "the tenant is removed, but not its folder %.300s: %s. Delete it.",
                    folder, strerror(errno));
    return announced;
}

static bool print_key(const struct request *request, struct error *error)
{
    struct tenant tenant;
    if (!create_if_default(request, error) || !read_stored(request, &tenant, error))
        return false;
    if (request->folder_is_new)
        log_line("vgpu",
                 "%s did not exist, so this key is new. Start vgpud on it, or check --state.",
                 request->state.path);
    char text[KEY_TEXT_SIZE];
    key_format(&tenant.key, text);
    puts(text);
    return true;
}

static bool print_json(const struct tenant_list *list, struct error *error)
{
    json_t *tenants = json_array();
    bool whole = true;
    for (size_t i = 0; i < list->count; i++) {
        const struct tenant *tenant = &list->tenants[i];
        json_t *addresses = json_array();
        for (size_t j = 0; j < tenant->address_count; j++)
            whole &= !json_array_append_new(addresses, json_string(tenant->addresses[j].text));
        whole &= !json_array_append_new(
            tenants, json_pack("{ss so}", "name", tenant->key.tenant, "listen", addresses));
    }
    json_t *root = json_pack("{si so}", "format", JSON_FORMAT, "tenants", tenants);
    whole = whole && json_dumpf(root, stdout, JSON_INDENT(2)) == 0 && putchar('\n') != EOF;
    json_decref(root);
    return whole || fail(error, "cannot write JSON. Check that every address is UTF-8 text.");
}

static void print_table(const struct tenant_list *list)
{
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < list->count; i++)
        width = (int)max_u64(width, strlen(list->tenants[i].key.tenant));
    printf("%-*s  LISTEN\n", width, "NAME");
    for (size_t i = 0; i < list->count; i++) {
        const struct tenant *tenant = &list->tenants[i];
        const char *name = tenant->key.tenant;
        bool is_default = !strcmp(name, DEFAULT_TENANT);
        if (is_default || !tenant->address_count)
            printf("%-*s  %s\n", width, name, is_default ? "(vgpud's own --listen)" : "(nowhere)");
        for (size_t j = 0; j < tenant->address_count; j++)
            printf("%-*s  %s\n", width, j || is_default ? "" : name, tenant->addresses[j].text);
    }
}

static bool list_tenants(const struct request *request, struct error *error)
{
    struct tenant_list list;
    if (!store_list(&request->state, &list, error))
        return false;
    if (request->folder_is_new)
        log_line("vgpu", "%s does not exist. Check --state.", request->state.path);
    static struct tenant only = {.key.tenant = DEFAULT_TENANT};
    const struct tenant_list *shown = list.count ? &list : &(struct tenant_list){&only, 1};
    bool printed = true;
    if (request->json)
        printed = print_json(shown, error);
    else
        print_table(shown);
    free(list.tenants);
    return printed;
}

static const struct action {
    const char *name;
    bool (*run)(const struct request *request, struct error *error);
    bool takes_name, takes_addresses;
} actions[] = {
    {"add", add_tenant, true, true},        {"set", set_tenant, true, true},
    {"remove", remove_tenant, true, false}, {"key", print_key, true, false},
    {"list", list_tenants, false, false},
};

static const struct option known[] = {
    {"listen", required_argument, NULL, 'l'},
    {"state", required_argument, NULL, 's'},
    {"json", no_argument, NULL, 'j'},
    {0},
};
static const struct command_line line = {"vgpu tenant", usage, known};

struct words {
    const char *action, *name, *state;
    const char *addresses[MOST_TENANT_ADDRESSES];
    size_t address_count;
    bool json;
};

static struct words read_words(int argc, char **argv)
{
    struct words words = {0};
    while (optind < argc) {
        int option = command_line_next(&line, argc, argv);
        if (option == 'l' && words.address_count == MOST_TENANT_ADDRESSES)
            command_line_refuse(&line, "a tenant has %d addresses at most", MOST_TENANT_ADDRESSES);
        else if (option == 'l')
            words.addresses[words.address_count++] = optarg;
        else if (option == 's')
            words.state = optarg;
        else if (option == 'j')
            words.json = true;
        else if (optind < argc && words.name)
            command_line_refuse(&line, "\"%s\" is not an option", argv[optind]);
        else if (optind < argc)
            *(words.action ? &words.name : &words.action) = argv[optind++];
    }
    return words;
}

static const struct action *choose_action(const struct words *words)
{
    const struct action *action = NULL;
    for (size_t i = 0; words->action && i < COUNT_OF(actions); i++)
        if (!strcmp(words->action, actions[i].name))
            action = &actions[i];
    if (!action)
        command_line_refuse(&line, "say add, set, remove, key or list");
    if (action->takes_name != (words->name != NULL))
        command_line_refuse(&line, "%s %s", action->name,
                            words->name ? "takes no name" : "needs a tenant's name");
    if (words->address_count && !action->takes_addresses)
        command_line_refuse(&line, "--listen is for add and set");
    if (!words->address_count && action->run == set_tenant)
        command_line_refuse(&line, "set needs --listen");
    if (words->json && action->run != list_tenants)
        command_line_refuse(&line, "--json is for list");
    return action;
}

static bool make_request(const struct words *words, struct request *request, struct error *error)
{
    *request = (struct request){.tenant.address_count = words->address_count, .json = words->json};
    struct tenant *tenant = &request->tenant;
    if (words->name && !tenant_name_check(words->name, error))
        return false;
    snprintf(tenant->key.tenant, sizeof tenant->key.tenant, "%s", words->name ? words->name : "");
    for (size_t i = 0; i < words->address_count; i++)
        if (!address_parse_for_host(words->addresses[i], &tenant->addresses[i], error))
            return false;
    request->folder_is_new = words->state && access(words->state, F_OK) < 0 && errno == ENOENT;
    return state_locate(words->state, &request->state, error);
}

int command_tenant(int argc, char **argv)
{
    struct words words = read_words(argc, argv);
    const struct action *action = choose_action(&words);
    struct request request;
    struct error error;
    if (make_request(&words, &request, &error) && action->run(&request, &error) &&
        (fflush(stdout) == 0 || fail(&error, "cannot write the output: %s", strerror(errno))))
        return EXIT_SUCCESS;
    log_line("vgpu", "%s", error.text);
    return EXIT_FAILURE;
}
