/* The command line of "vgpu tenant". */
#pragma once

#include "host/tenants/store.h"

enum tenant_action {
    TENANT_ADD,
    TENANT_SET,
    TENANT_REMOVE,
    TENANT_KEY,
    TENANT_QUARANTINE,
    TENANT_RELEASE,
    TENANT_LIST,
};

struct request {
    enum tenant_action action;
    struct state state;
    struct tenant_change change; /* holds the name too */
    bool json;
    bool folder_is_new; /* --state named one that did not exist */
};

/* Exits after --help or a mistake in the command's form, and fails on a bad value. */
bool request_parse(int argc, char **argv, struct request *request, struct error *error);
