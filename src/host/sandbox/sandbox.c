#include "host/sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/sandbox/steps.h"

static const struct {
    const char *name;
    bool (*apply)(const struct entry *entry, struct error *error);
} steps[LAYER_COUNT] = {
    [LAYER_ENVIRONMENT] = {"environment", NULL}, /* sandbox_export has done it */
    [LAYER_LIMITS] = {"limits", limit_resources},
    [LAYER_NETWORK] = {"network", leave_network},
    [LAYER_MOUNTS] = {"mounts", replace_root},
    [LAYER_LANDLOCK] = {"landlock", limit_files},
    [LAYER_UID] = {"uid", become_tenant},
    [LAYER_PRIVILEGES] = {"privileges", drop_privileges},
    [LAYER_DUMPS] = {"dumps", forbid_dumps},
    [LAYER_SECCOMP] = {"seccomp", filter_syscalls},
    [LAYER_HMM] = {"hmm", NULL}, /* worker/driver/hmm.c does it, as the driver starts */
};

static unsigned entered;

const char *layer_name(enum layer layer)
{
    return steps[layer].name;
}

struct layer_names layers_format(unsigned layers)
{
    struct layer_names names = {""};
    size_t length = 0;
    for (unsigned i = 0; i < LAYER_COUNT; i++)
        if (layers & LAYER_BIT(i))
            length += snprintf(names.text + length, sizeof names.text - length, "%s%s",
                               length ? "," : "", steps[i].name);
    return names;
}

static unsigned layers_named(const char *name, size_t length)
{
    for (unsigned i = 0; i < LAYER_COUNT; i++)
        if (strlen(steps[i].name) == length && !strncmp(name, steps[i].name, length))
            return LAYER_BIT(i);
    return length == 3 && !strncmp(name, "all", length) ? ALL_LAYERS : 0;
}

bool layers_parse(const char *names, unsigned *layers, struct error *error)
{
    *layers = 0;
    while (*(names += strspn(names, ", "))) {
        size_t length = strcspn(names, ", ");
        unsigned named = layers_named(names, length);
        if (!named)
            return fail(error, "the sandbox has no layer \"%.*s\". Use all, or any of %s",
                        (int)min_u64(length, 64), names, layers_format(ALL_LAYERS).text);
        *layers |= named;
        names += length;
    }
    return true;
}

bool sandbox_enter(enum sandbox_role role, enum layer *failed, struct error *error)
{
    static struct entry entry;
    entry.role = role;
    entry.parent = getppid();
    if (!sandbox_import(&entry.sandbox))
        return true;
    /* A relay's filter lets it open nothing, and a stranger can make vgpud start many relays. */
    if (role == SANDBOX_RELAY && sandbox_has(&entry.sandbox, LAYER_SECCOMP))
        entry.sandbox.layers &= ~(LAYER_BIT(LAYER_NETWORK) | LAYER_BIT(LAYER_MOUNTS));
    if (role == SANDBOX_WORKER && !view_plan(&entry.view, &entry.sandbox, error))
        return false;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        /* The uid step takes away the way to the folder. */
        if (layer == LAYER_UID && !announce_folder(&entry.sandbox, error))
            return false;
        /* A change of credentials cancels vgpud's own request, and the filter forbids another. */
        if (layer == LAYER_SECCOMP && !end_with_parent(&entry, error))
            return false;
        if (sandbox_has(&entry.sandbox, layer) && steps[layer].apply &&
            !steps[layer].apply(&entry, error)) {
            if (failed)
                *failed = layer;
            else
                fail_context(error, "the sandbox's layer \"%s\" has failed", steps[layer].name);
            return false;
        }
    }
    entered = entry.sandbox.layers;
    return true;
}

bool sandbox_is_behind(enum layer layer)
{
    return entered & LAYER_BIT(layer);
}
