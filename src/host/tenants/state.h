/* The state folder, which vgpud and the vgpu command share, and the admin socket in it. */
#pragma once

#include <limits.h>

#include "base/address.h"

#define STORE_FILE "vgpu.db"
#define STATE_LOCK_FILE "vgpud.lock"

/* It always exists, and vgpud's own --listen serves it. */
#define DEFAULT_TENANT "default"

/* Each request starts with this and the version. */
#define ADMIN_FAMILY "vgpu-admin-"
#define ADMIN_VERSION 1

/* These are followed by a tenant's name. The answer is ADMIN_DONE, or what went wrong. */
#define ADMIN_RELOAD "vgpu-admin-1 reload "
#define ADMIN_RELEASE "vgpu-admin-1 release "
#define ADMIN_DONE "ok"
/* The answer is a snapshot (host/daemon/monitoring/snapshot.h), or what went wrong. */
#define ADMIN_SNAPSHOT "vgpu-admin-1 reading"

/* The answer is JSON; see host/daemon/admin/live_usage.h. */
#define ADMIN_USAGE "vgpu-admin-1 use"

#define STATE_OPTION_HELP                                                           \
    "  --state DIR     vgpud's state folder (default /var/lib/vgpu for root, and\n" \
    "                  ~/.local/state/vgpu for other users)\n"

struct state {
    char path[PATH_MAX - 128]; /* absolute, with room for what lies under it */
};

/* Names the given folder, or the default one for NULL. It need not exist. */
bool state_locate(const char *given, struct state *state, struct error *error);

bool state_create(const struct state *state, struct error *error);

/* Where a tenant's own files are. */
void state_tenant_folder(const struct state *state, const char *tenant, char path[PATH_MAX]);

/* Its compiled kernels must not pass to a later tenant of the same name. */
bool state_remove_tenant_folder(const struct state *state, const char *tenant, struct error *error);

/* Reaches the socket through the open folder, so that the folder's path may be long. */
struct sockaddr_un state_admin_address(int folder);

/*
 * Sends the folder's vgpud a request, and gives its whole answer as text, for the caller to free.
 * With no vgpud running it succeeds, and gives NULL.
 */
bool state_ask(const struct state *state, const char *request, char **answer, struct error *error);

/*
 * Has the folder's vgpud, if one is running, read the tenants again. Fails if it cannot, or cannot
 * give this tenant one of its addresses or GPUs. Says whether one answered.
 */
bool state_announce_change(const struct state *state, const char *kind, const char *tenant,
                           bool *heard, struct error *error);
