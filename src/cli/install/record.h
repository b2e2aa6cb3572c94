/*
 * What "vgpu install" has added to a system. Each thing is written down before it is made, and
 * struck out after it is removed, so an uninstall can follow an interruption at any point.
 */
#pragma once

#include <stddef.h>

#include "cli/install/root.h"

#define RECORD_PATH "/etc/vgpu-installed"
/* Tells vgpu's files from any that have taken their place. */
#define OWN_FILE_MARK "# Written by \"vgpu install\", and removed by \"vgpu uninstall\".\n"

enum addition_kind {
    ADDED_FOLDER,
    ADDED_LINK,
    ADDED_DROP_IN,
    ADDED_FOR_ALL, /* it was run with no service, so the links outlast the last one */
};

struct addition {
    enum addition_kind kind;
    char *path, *target; /* the target is empty for all but links */
};

struct record {
    struct root root;
    struct addition *additions; /* oldest first; the record owns them */
    size_t count;
    bool changed; /* this run has changed the system */
};

bool record_open(struct record *record, const char *root, struct error *error);
void record_close(struct record *record);

bool record_has(const struct record *record, enum addition_kind kind, const char *path);

/* Whether the path is still a link that the record has. */
bool record_owns_link(const struct record *record, const char *path);

/* These make missing folders too. A link leaves anything but an older one of ours in place. */
bool record_add_link(struct record *record, const char *path, const char *target,
                     struct error *error);
bool record_add_drop_in(struct record *record, const char *path, const char *text,
                        struct error *error);
bool record_add_for_all(struct record *record, struct error *error);

/* Removes the drop-in, and its folder if that is ours. */
bool record_undo_drop_in(struct record *record, const char *path, struct error *error);

/* Removes all but the oldest additions. The record's own file goes with the last one. */
bool record_undo(struct record *record, size_t kept, struct error *error);
