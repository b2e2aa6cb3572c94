/* The steps that sandbox.c takes, one for each layer. A failure gives its cause and remedy. */
#pragma once

#include "host/sandbox/layers.h"
#include "host/sandbox/view.h"

struct entry {
    struct sandbox sandbox;
    enum sandbox_role role;
    struct view view;
    pid_t parent;
};

/* environment.c */
bool sandbox_import(struct sandbox *sandbox);
bool announce_folder(const struct sandbox *sandbox, struct error *error);

/* namespaces.c */
bool leave_network(const struct entry *entry, struct error *error);
bool replace_root(const struct entry *entry, struct error *error);

/* landlock.c */
bool limit_files(const struct entry *entry, struct error *error);

/* privileges.c */
bool limit_resources(const struct entry *entry, struct error *error);
bool become_tenant(const struct entry *entry, struct error *error);
bool drop_privileges(const struct entry *entry, struct error *error);
bool forbid_dumps(const struct entry *entry, struct error *error);
bool end_with_parent(const struct entry *entry, struct error *error);

/* syscalls.c */
bool filter_syscalls(const struct entry *entry, struct error *error);
