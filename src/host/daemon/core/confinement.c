#include "host/daemon/core/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/remove_tree.h"
#include "host/sandbox/libraries.h"

#define FILE_LAYERS (LAYER_BIT(LAYER_MOUNTS) | LAYER_BIT(LAYER_LANDLOCK))

#define EVERY_GPUS_FILES "/dev/nvidia[0-9]*\n/dev/nvidia-caps"
#define GPU_FILE "/dev/nvidia"
#define CAPABILITY_FILE "/dev/nvidia-caps/nvidia-cap"

/* To change uid, to give a tenant its folder and clear it, and to end its workers. */
#define CAPABILITIES_FOR_UIDS                                                         \
    (1u << CAP_SETUID | 1u << CAP_SETGID | 1u << CAP_CHOWN | 1u << CAP_DAC_OVERRIDE | \
     1u << CAP_KILL)

static unsigned wanted, layers;
static struct uid_range uids;
static struct buffer readable;
static struct error reasons[LAYER_COUNT];
static char state_path[PATH_MAX];

static bool can_change_uids(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, held) == 0 &&
           (held[0].effective & CAPABILITIES_FOR_UIDS) == CAPABILITIES_FOR_UIDS;
}

bool confinement_init(const struct options *options, const struct state *state, struct error *error)
{
    layers = wanted = ALL_LAYERS & ~options->dropped_layers;
    uids = options->uids;
    if (layers & LAYER_BIT(LAYER_UID) && !can_change_uids())
        confinement_give_up(LAYER_UID, "all tenants' workers run as vgpud's user. Run vgpud as "
                                       "root, or with the capabilities in docs/security.md.");
    if (state && !realpath(state->path, state_path))
        return fail(error, "cannot use %.300s: %s. Check --state.", state->path, strerror(errno));
    bool listed = library_folders_find(&readable);
    for (size_t i = 0; listed && i < options->readable_count; i++)
        listed = library_folders_add(&readable, options->readable[i]);
    return listed || fail(error, "out of memory");
}

void confinement_give_up(enum layer layer, const char *reason)
{
    fail(&reasons[layer], "%s", reason);
    /* With no uid to change to, a user namespace may give the layers that failed before. */
    layers = (layer == LAYER_UID ? wanted : layers) & ~LAYER_BIT(layer);
}

bool confinement_check(struct error *error)
{
    size_t length = *state_path ? library_folders_holding(&readable, state_path) : 0;
    return !length || layers & LAYER_BIT(LAYER_UID) || !(layers & FILE_LAYERS) ||
           fail(error,
                "the state folder lies in %.*s, which workers may read for its libraries. Choose "
                "another with --state, or take that folder out of LD_LIBRARY_PATH.",
                (int)min_u64(length, 300), state_path);
}

void confinement_report(void)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (wanted & ~layers & LAYER_BIT(layer))
            log_line("vgpud", "the sandbox lacks its layer \"%s\": %s", layer_name(layer),
                     reasons[layer].text);
    if (wanted != ALL_LAYERS)
        log_line("vgpud", "the sandbox is without %s, as --sandbox-without asks",
                 layers_format(ALL_LAYERS & ~wanted).text);
    if (layers)
        log_line("vgpud", "the sandbox has the layers %s", layers_format(layers).text);
}

struct sandbox confinement_of_relay(void)
{
    return (struct sandbox){.layers = layers, .uid = uids.first};
}

struct sandbox confinement_of_probe(void)
{
    return (struct sandbox){layers, uids.first, (const char *)readable.data, EVERY_GPUS_FILES,
                            NULL};
}

struct sandbox confinement_of_audit(const char *backend)
{
    struct sandbox sandbox = confinement_of_probe();
    /* The software device's NVML looks into the workers, which the other layers forbid. */
    if (strcmp(backend, "nvidia") != 0)
        sandbox.layers &=
            LAYER_BIT(LAYER_ENVIRONMENT) | LAYER_BIT(LAYER_LIMITS) | LAYER_BIT(LAYER_SECCOMP);
    return sandbox;
}

/* A tenant's id is never used again, so neither is its uid until the range wraps round. */
static uid_t uid_of(int64_t tenant)
{
    return uids.first + 1 + (uint64_t)tenant % (uids.last - uids.first);
}

static bool check_uid(const struct account *account, struct error *error)
{
    FOR_EACH (struct account, other, &accounts)
        if (other->id < account->id && uid_of(other->id) == uid_of(account->id))
            return fail(error,
                        "the host has run out of uids: this tenant's is in use. Start vgpud with a "
                        "wider range in --uids.");
    return true;
}

/* It holds only caches, so one that another uid has written is dropped and never looked into. */
static bool claim_folder(const char *folder, uid_t owner)
{
    struct stat found;
    if (lstat(folder, &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == owner)
        return true;
    return remove_tree(folder) && mkdir(folder, 0700) == 0 &&
           (owner == geteuid() || lchown(folder, owner, owner) == 0);
}

static bool give_folder(const char *home, struct sandbox *sandbox, struct error *error)
{
    static char folder[PATH_MAX];
    char real[PATH_MAX];
    struct error cause;
    if (!make_folders(home, 0700, &cause))
        return fail(error, "the host %.400s. Check vgpud's state folder.", cause.text);
    if (!realpath(home, real) || snprintf(folder, PATH_MAX, "%s/worker", real) >= PATH_MAX ||
        !claim_folder(folder, sandbox_has(sandbox, LAYER_UID) ? sandbox->uid : geteuid()))
        return fail(error,
                    "the host cannot make a folder in %.300s: %s. Check vgpud's state folder.",
                    home, strerror(errno));
    sandbox->folder = folder;
    return true;
}

/* Compiling one of ggml's modules takes NVIDIA's driver many seconds, so its cache must last. */
static void try_folder_in_users_cache(struct sandbox *sandbox)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *base = cache ? cache : getenv("HOME");
    struct stat found;
    char home[PATH_MAX];
    struct error only_slower;
    /* Under sudo, the variables may be another user's. */
    if (base && stat(base, &found) == 0 && found.st_uid == geteuid() &&
        snprintf(home, sizeof home, "%s%s/vgpu/private", base, cache ? "" : "/.cache") < PATH_MAX)
        give_folder(home, sandbox, &only_slower);
}

static bool confinement_of_worker(const struct account *account, const char *backend,
                                  struct sandbox *sandbox, struct error *error)
{
    *sandbox = (struct sandbox){
        .layers = layers, .uid = uid_of(account->id), .readable = (const char *)readable.data};
    if (sandbox_has(sandbox, LAYER_UID) && !check_uid(account, error))
        return false;
    if (*account->folder)
        return give_folder(account->folder, sandbox, error);
    if (!strcmp(backend, "nvidia"))
        try_folder_in_users_cache(sandbox);
    return true;
}

static char *list_file(char *end, const char *stem, int number)
{
    return number == NO_DEVICE_FILE ? end : end + sprintf(end, "%s%d\n", stem, number);
}

void confinement_to_gpus(struct child_plan *plan, const struct host_gpus *host, uint64_t gpus)
{
    static char uuids[MOST_CHOSEN_GPUS * UUID_TEXT_SIZE];
    static char files[sizeof CAPABILITY_FILE "-2147483648\n" * 3 * MOST_CHOSEN_GPUS];
    char *next_uuid = uuids, *next_file = files;
    *uuids = *files = '\0';
    for (unsigned i = 0; i < host->count; i++) {
        const struct host_gpu *gpu = &host->at[i];
        if (!(gpus >> i & 1))
            continue;
        /* Never by ordinal, since hiding a GPU's file renumbers the rest. */
        if (next_uuid != uuids)
            next_uuid[-1] = ',';
        uuid_format(gpu->identity.uuid, gpu->identity.is_mig, next_uuid);
        next_uuid += UUID_TEXT_SIZE;
        next_file = list_file(next_file, GPU_FILE, gpu->minor);
        for (size_t j = 0; j < COUNT_OF(gpu->capabilities); j++)
            next_file = list_file(next_file, CAPABILITY_FILE, gpu->capabilities[j]);
    }
    plan->gpus = uuids;
    plan->sandbox.devices = files;
}

pid_t confinement_start_worker(const struct account *account, const char *backend,
                               const struct host_gpus *host, uint64_t gpus, struct child_plan *plan,
                               struct error *error)
{
    if (!confinement_of_worker(account, backend, &plan->sandbox, error))
        return -1;
    confinement_to_gpus(plan, host, gpus);
    return child_start(plan, error);
}
