/* systemd's services, and the drop-in that gives one the GPU. */
#pragma once

#include "cli/install/root.h"

#define LOCAL_UNITS "/etc/systemd/system"
#define AGENT_UNIT "vgpu-agent.service"

struct service {
    char unit[NAME_MAX - 1]; /* with room for ".d" */
    char drop_in[2 * NAME_MAX];
};

/* Takes the name with or without ".service". */
bool service_parse(const char *name, struct service *service, struct error *error);

/* The file that systemd would read for the unit. */
bool unit_find(const struct root *root, const char *unit, char path[PATH_MAX]);

/* Prints what would keep the drop-in from having its effect. */
void service_warn(const struct root *root, const struct service *service);

/* The libraries are in folder, which the service sees as seen_as. The caller frees the text. */
char *service_drop_in(const char *folder, const char *seen_as, struct error *error);

/* Has a running systemd read its units again. False if there is none. */
bool services_reload(const struct root *root);
