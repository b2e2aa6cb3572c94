/* systemd's services, and the drop-in that gives one the GPU. */
#pragma once

#include "cli/install/root.h"

#define GUEST_FOLDER "/lib/vgpu/guest"
#define LOCAL_UNITS "/etc/systemd/system"
#define AGENT_UNIT "vgpu-agent.service"
#define RETRY_UNIT "vgpu-retry"

struct service {
    char unit[NAME_MAX - 1]; /* with room for ".d" */
    char drop_in[2 * NAME_MAX];
    char preload_drop_in[2 * NAME_MAX]; /* only for a service that sets LD_PRELOAD itself */
};

/* Where systemd looks, from the folder that wins to the one that loses. It ends with NULL. */
extern const char *const unit_folders[];

/* Takes the name with or without ".service". */
bool service_parse(const char *name, struct service *service, struct error *error);

/* The file that systemd would read for the unit. */
bool unit_find(const struct root *root, const char *unit, char path[PATH_MAX]);

/* The service whose first drop-in this is. False for any other file. */
bool service_of_drop_in(const char *path, struct service *service);

/* Says so if the service does not exist. */
void service_warn(const struct root *root, const struct service *service);

/*
 * The texts of the two drop-ins, which the caller frees. The libraries are in folder, which the
 * service sees as seen_as, and "own" is its own LD_PRELOAD.
 */
char *service_drop_in(const char *folder, const char *seen_as, struct error *error);
char *service_preload_drop_in(const char *folder, const char *seen_as, const char *own,
                              struct error *error);

/* Has a running systemd read its units again. False if there is none. */
bool services_reload(const struct root *root);
