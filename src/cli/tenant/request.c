#include "cli/tenant/request.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/command_line.h"
#include "base/text.h"

#define BY_HAND "by the operator"

static const char usage[] =
    "Usage: vgpu tenant add NAME [OPTION]...          create a tenant\n"
    "       vgpu tenant set NAME OPTION...            change what the options name\n"
    "       vgpu tenant remove NAME                   end its programs, and forget its key\n"
    "       vgpu tenant key NAME [--new]              print its TLS key, or replace it first\n"
    "       vgpu tenant quarantine NAME [--reason TEXT]\n"
    "                                                 end its programs, and refuse new ones\n"
    "       vgpu tenant release NAME                  end its quarantine\n"
    "       vgpu tenant list [--json]\n"
    "\n"
    "A tenant is one VM, container or user of the GPU. A running vgpud follows changes at once.\n"
    "\n"
    "  --listen ADDR   where the tenant connects: unix:PATH, pci:FILE, tls://HOST:PORT, or\n"
    "                  vsock:CID:PORT with its VM's CID. Repeat it for each address\n"
    "  --memory SIZE   its quota on each GPU, such as 512M, 8G or 1.5GiB, in binary units\n"
    "  --host-memory SIZE\n"
    "                  the host's memory that it may pin or queue (default a quarter of it)\n"
    "  --weight N      its share of a busy GPU's time, against the others' weights (default 1)\n"
    "  --ceiling PERCENT\n"
    "                  the most of a GPU's time that it gets, even if the GPU is idle\n"
    "  --call-rate N   calls to the host each second, beyond which it is slowed\n"
    "  --processes N   programs that may use the GPU at once\n"
    "  --kernel-time TIME\n"
    "                  ends a program whose kernel runs longer, such as 500ms (default 1m,\n"
    "                  of which only the time counts in which another tenant has work)\n"
    "  --faults N      this many faults in ten minutes put it in quarantine until it is\n"
    "                  released (by default, 5 that harm other tenants do so for a while)\n"
    "  --silence TIME  over TLS or vsock: ends its programs once their VM or the host has been\n"
    "                  paused or out of reach for longer (default 10m)\n"
    "  --gpus LIST     the GPUs that it sees: ordinals or UUIDs, such as 0,2 (default all)\n"
    "  --pool LIST     in place of --gpus: it sees the least loaded of these, or of "
    "\"all\"\n" STATE_OPTION_HELP "\n"
    "\"none\" removes any setting, and \"default\" restores a limit's default. The tenant named\n"
    "default has no limits but --silence until some are set.\n"
    "\n"
    "Example: vgpu tenant add vm1 --memory 8G --listen tls://0.0.0.0:7443\n"
    "         vgpu tenant key vm1 > vm1.key\n";

static const char *const action_names[] = {
    [TENANT_ADD] = "add",
    [TENANT_SET] = "set",
    [TENANT_REMOVE] = "remove",
    [TENANT_KEY] = "key",
    [TENANT_QUARANTINE] = "quarantine",
    [TENANT_RELEASE] = "release",
    [TENANT_LIST] = "list",
};

/* A limit's option has this value plus its place in limit_kinds. */
enum {
    FIRST_LIMIT = 256
};

static const struct option fixed_options[] = {
    {"listen", required_argument, NULL, 'l'}, {"gpus", required_argument, NULL, 'g'},
    {"pool", required_argument, NULL, 'p'},   {"reason", required_argument, NULL, 'r'},
    {"state", required_argument, NULL, 's'},  {"json", no_argument, NULL, 'j'},
    {"new", no_argument, NULL, 'n'},
};
static struct option known[COUNT_OF(fixed_options) + LIMIT_KINDS + 1];
static const struct command_line line = {"vgpu tenant", usage, known};

struct typed {
    struct words words; /* the action and the name */
    const char *state, *gpus, *pool, *reason;
    const char *addresses[MOST_TENANT_ADDRESSES];
    size_t address_count;
    char limits[LIMIT_KINDS][80];
    const char *setting; /* the name of some option that is for add and set */
    bool json, new_key;
};

/* "--memory 8 GiB", with no quotes, arrives as two words. */
static void take_limit(size_t index, int argc, char **argv, struct typed *typed)
{
    char *text = typed->limits[index];
    size_t room = sizeof typed->limits[index];
    uint64_t size;
    struct error ignored;
    if (limit_kinds[index].unit == LIMIT_BYTES && optind < argc &&
        isalpha((unsigned char)*argv[optind]) &&
        snprintf(text, room, "%s %s", optarg, argv[optind]) < (int)room &&
        size_parse(text, &size, &ignored))
        optind++;
    else if (snprintf(text, room, "%s", optarg) >= (int)room)
        command_line_refuse(&line, "the value of --%s is too long", limit_kinds[index].name);
    typed->setting = limit_kinds[index].name;
}

static void take_option(int option, struct typed *typed)
{
    switch (option) {
    case 'l':
        if (typed->address_count == MOST_TENANT_ADDRESSES)
            command_line_refuse(&line, "a tenant has %d addresses at most", MOST_TENANT_ADDRESSES);
        typed->addresses[typed->address_count++] = optarg;
        typed->setting = "listen";
        break;
    case 'g':
    case 'p':
        *(option == 'g' ? &typed->gpus : &typed->pool) = optarg;
        typed->setting = option == 'g' ? "gpus" : "pool";
        break;
    case 'j':
        typed->json = true;
        break;
    case 'n':
        typed->new_key = true;
        break;
    default:
        *(option == 's' ? &typed->state : &typed->reason) = optarg;
    }
}

static void read_line(int argc, char **argv, struct typed *typed)
{
    memcpy(known, fixed_options, sizeof fixed_options);
    for (int i = 0; i < LIMIT_KINDS; i++)
        known[COUNT_OF(fixed_options) + i] =
            (struct option){limit_kinds[i].name, required_argument, NULL, FIRST_LIMIT + i};
    *typed = (struct typed){.words.most = 2};
    for (int option; (option = command_line_next_among(&line, argc, argv, &typed->words));) {
        if (option >= FIRST_LIMIT)
            take_limit(option - FIRST_LIMIT, argc, argv, typed);
        else
            take_option(option, typed);
    }
}

static enum tenant_action choose_action(const struct typed *typed)
{
    const char *word = typed->words.count ? typed->words.at[0] : "", *name = typed->words.at[1];
    size_t action = 0;
    while (action < COUNT_OF(action_names) && strcmp(word, action_names[action]) != 0)
        action++;
    if (action == COUNT_OF(action_names))
        command_line_refuse(&line, "say add, set, remove, key, quarantine, release or list");
    if ((action == TENANT_LIST) == (name != NULL))
        command_line_refuse(&line, "%s %s", word, name ? "takes no name" : "needs a tenant's name");
    if (typed->setting && action != TENANT_ADD && action != TENANT_SET)
        command_line_refuse(&line, "--%s is for add and set", typed->setting);
    if (!typed->setting && action == TENANT_SET)
        command_line_refuse(&line, "set needs something to change, such as --memory or --listen");
    if (typed->gpus && typed->pool)
        command_line_refuse(&line, "--pool takes the place of --gpus, so give only one of them");
    if (typed->reason && action != TENANT_QUARANTINE)
        command_line_refuse(&line, "--reason is for quarantine");
    if (typed->new_key && action != TENANT_KEY)
        command_line_refuse(&line, "--new is for key");
    if (typed->json && action != TENANT_LIST)
        command_line_refuse(&line, "--json is for list");
    return action;
}

static bool parse_addresses(const struct typed *typed, struct tenant_change *change,
                            struct error *error)
{
    change->addresses = typed->address_count;
    if (typed->address_count == 1 && !strcasecmp(typed->addresses[0], "none"))
        return true;
    change->to.address_count = typed->address_count;
    for (size_t i = 0; i < typed->address_count; i++)
        if (!address_parse_for_host(typed->addresses[i], &change->to.addresses[i], error))
            return false;
    return true;
}

static bool parse_limits(const struct typed *typed, struct tenant_change *change,
                         struct error *error)
{
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++) {
        const char *text = typed->limits[kind - limit_kinds];
        change->limits |= *text ? limit_bit(kind) : 0;
        if (!*text || !strcasecmp(text, "default"))
            continue;
        uint64_t value;
        if (!limit_parse(kind, text, &value, error))
            return false;
        limit_set(&change->to.limits, kind, value);
        change->to.chosen |= limit_bit(kind);
    }
    return true;
}

static bool parse_gpus(const struct typed *typed, struct tenant_change *change, struct error *error)
{
    const char *text = typed->pool ? typed->pool : typed->gpus;
    change->gpus = text;
    if (typed->gpus && !strcasecmp(text, "none"))
        log_line("vgpu", "--gpus none removes the setting, so the tenant sees every GPU. To shut "
                         "it out, use \"vgpu tenant quarantine\".");
    return !text || gpu_choice_parse(text, typed->pool, &change->to.gpus, error) ||
           fail_context(error, typed->pool ? "--pool" : "--gpus");
}

static bool parse_reason(const char *reason, struct tenant *tenant, struct error *error)
{
    int length = snprintf(tenant->quarantine, sizeof tenant->quarantine, BY_HAND "%s%s",
                          reason ? ": " : "", reason ? reason : "");
    return (length < (int)sizeof tenant->quarantine && text_is_plain(tenant->quarantine)) ||
           fail(error,
                "--reason must be one line of UTF-8 text, of up to %d bytes, with no control "
                "characters.",
                (int)(sizeof tenant->quarantine - sizeof BY_HAND ": "));
}

bool request_parse(int argc, char **argv, struct request *request, struct error *error)
{
    struct typed typed;
    read_line(argc, argv, &typed);
    *request = (struct request){.action = choose_action(&typed), .json = typed.json};
    struct tenant_change *change = &request->change;
    const char *name = typed.words.at[1];
    if (name && !tenant_name_check(name, error))
        return false;
    snprintf(change->to.key.tenant, sizeof change->to.key.tenant, "%s", name ? name : "");
    change->quarantine = request->action == TENANT_QUARANTINE || request->action == TENANT_RELEASE;
    if (request->action == TENANT_QUARANTINE && !parse_reason(typed.reason, &change->to, error))
        return false;
    change->new_key = typed.new_key;
    if (!state_locate(typed.state, &request->state, error))
        return false;
    request->folder_is_new =
        typed.state && access(request->state.path, F_OK) < 0 && errno == ENOENT;
    return parse_addresses(&typed, change, error) && parse_limits(&typed, change, error) &&
           parse_gpus(&typed, change, error);
}
