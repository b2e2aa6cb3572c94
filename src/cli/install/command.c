/* vgpu install and vgpu uninstall: give a system's services the GPU, and take that back. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/command_line.h"
#include "base/paths.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/install/driver.h"
#include "cli/install/links.h"
#include "cli/install/own_preload.h"
#include "cli/install/service.h"

#define ROOT_OPTION_HELP \
    "  --root DIR      change the system in this folder, and not the running one\n"

static const char install_usage[] =
    "Usage: vgpu install [--root DIR] [--service NAME]...\n"
    "\n"
    "Links vgpu's libraries where programs look for NVIDIA's, and starts the agent at each boot.\n"
    "It replaces no file, and refuses a system that has NVIDIA's driver. It is safe to run again.\n"
    "\n"
    "  --service NAME  also give this systemd service the GPU, from its next "
    "start\n" ROOT_OPTION_HELP "\n"
    "Example: vgpu install --service ollama && systemctl restart ollama\n";

static const char uninstall_usage[] =
    "Usage: vgpu uninstall [--root DIR] [--service NAME]...\n"
    "\n"
    "Removes what \"vgpu install\" added, which " RECORD_PATH " lists.\n"
    "\n"
    "  --service NAME  only take the GPU from this service. The links go with the last "
    "one\n" ROOT_OPTION_HELP "\n"
    "Example: vgpu uninstall && systemctl restart ollama\n";

struct request {
    const char *root;
    struct service services[32];
    size_t service_count;
};

static void parse(const char *name, const char *usage, int argc, char **argv,
                  struct request *request)
{
    static const struct option known[] = {
        {"root", required_argument, NULL, 'r'}, {"service", required_argument, NULL, 's'}, {0}};
    const struct command_line line = {name, usage, known};
    struct error error;
    for (int option; (option = command_line_next(&line, argc, argv));) {
        if (option == 'r')
            request->root = optarg;
        else if (request->service_count == COUNT_OF(request->services))
            command_line_refuse(&line, "name up to %zu services at a time", request->service_count);
        else if (!service_parse(optarg, &request->services[request->service_count++], &error))
            command_line_refuse(&line, "%s", error.text);
    }
    if (optind < argc)
        command_line_refuse(&line, "\"%s\" is not an option. Name a service with --service",
                            argv[optind]);
}

/* A tree that lies under --root is part of that system. */
static const char *as_seen_in(const struct root *root, const char *path)
{
    size_t length = strlen(root->prefix);
    return !strncmp(path, root->prefix, length) && path[length] == '/' ? path + length : path;
}

static bool fits_in_a_unit(const char *folder, struct error *error)
{
    json_t *as_utf8 = json_string(folder);
    bool fits = as_utf8;
    json_decref(as_utf8);
    for (const char *letter = folder; *letter; letter++)
        fits = fits && (unsigned char)*letter >= ' ' && *letter != '\x7f';
    return fits || fail(error,
                        "systemd cannot use %.300s, as it is not one line of UTF-8. Move vgpu to "
                        "another folder.",
                        folder);
}

static void warn_of_folder(const struct root *root, const char *folder)
{
    char path[PATH_MAX];
    if (!root_resolve(root, folder, path)) {
        log_line("vgpu", "%.150s has no %.200s yet. Copy vgpu there.", root->prefix, folder);
        return;
    }
    for (struct stat status; strlen(path) > strlen(root->prefix); *strrchr(path, '/') = '\0')
        if (stat(path, &status) == 0 && !(status.st_mode & S_IXOTH))
            log_line("vgpu",
                     "not every user may enter %.300s, so not every service can load vgpu. Move "
                     "vgpu to /usr/local or /opt, and run this again.",
                     path);
}

/* Those of earlier runs are written again, as vgpu may have been moved or upgraded since. */
static bool add_drop_ins(struct record *record, const struct request *request, const char *text,
                         struct error *error)
{
    struct service service;
    for (size_t i = 0; i < record->count; i++)
        if (record->additions[i].kind == ADDED_DROP_IN &&
            service_of_drop_in(record->additions[i].path, &service) &&
            root_has(&record->root, record->additions[i].path) &&
            !record_add_drop_in(record, record->additions[i].path, text, error))
            return false;
    for (size_t i = 0; i < request->service_count; i++)
        if (!record_add_drop_in(record, request->services[i].drop_in, text, error))
            return false;
    return request->service_count || record_add_for_all(record, error);
}

/* Only one value of LD_PRELOAD counts, so a service that has its own gets both lists in one. */
static bool join_preloads(struct record *record, const char *folder, const char *seen_as,
                          struct error *error)
{
    bool done = true;
    /* Backwards, since it adds and removes what comes after a service's first drop-in. */
    for (size_t i = record->count; done && i-- > 0;) {
        struct service service;
        if (record->additions[i].kind != ADDED_DROP_IN ||
            !service_of_drop_in(record->additions[i].path, &service) ||
            !root_has(&record->root, service.drop_in))
            continue;
        char *own = own_preload(&record->root, &service);
        char *text = own ? service_preload_drop_in(folder, seen_as, own, error) : NULL;
        done = own ? text && record_add_drop_in(record, service.preload_drop_in, text, error)
                   : record_undo_drop_in(record, service.preload_drop_in, error);
        free(text);
        free(own);
    }
    return done;
}

static bool install(struct record *record, const struct request *request, struct error *error)
{
    char folder[PATH_MAX], tree[PATH_MAX];
    if (!environment_guest_folder(folder, error) || !driver_is_absent(&record->root, error))
        return false;
    const char *seen_as = as_seen_in(&record->root, folder);
    snprintf(tree, sizeof tree, "%.*s", (int)(strlen(seen_as) - strlen(GUEST_FOLDER)), seen_as);
    char *text = fits_in_a_unit(seen_as, error) ? service_drop_in(folder, seen_as, error) : NULL;
    if (!text)
        return false;
    size_t earlier = record->count;
    bool done = links_add(record, tree, error) && add_drop_ins(record, request, text, error) &&
                join_preloads(record, folder, seen_as, error);
    free(text);
    if (!done) {
        record_undo(record, earlier, &(struct error){0});
        return false;
    }
    warn_of_folder(&record->root, seen_as);
    for (size_t i = 0; i < request->service_count; i++)
        service_warn(&record->root, &request->services[i]);
    return true;
}

static bool links_are_wanted(const struct record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->additions[i].kind == ADDED_DROP_IN ||
            record->additions[i].kind == ADDED_FOR_ALL)
            return true;
    return false;
}

static bool uninstall(struct record *record, const struct request *request, struct error *error)
{
    for (size_t i = 0; i < request->service_count; i++)
        if (!record_undo_drop_in(record, request->services[i].preload_drop_in, error) ||
            !record_undo_drop_in(record, request->services[i].drop_in, error))
            return false;
    bool partly = request->service_count && links_are_wanted(record);
    return record_undo(record, partly ? record->count : 0, error);
}

/* A restart would cut off a service's users, so that is left to the operator. */
static void conclude(const struct record *record, const struct request *request)
{
    if (!record->changed)
        puts("There was nothing to change.");
    /* Even with no change, as an earlier run may have been cut off before this. */
    if (!services_reload(&record->root) || !record->changed)
        return;
    for (size_t i = 0; i < request->service_count; i++)
        printf("For it to take effect, run: systemctl restart '%s'\n", request->services[i].unit);
}

static int run(const char *name, const char *usage, int argc, char **argv,
               bool (*change)(struct record *, const struct request *, struct error *))
{
    static struct request request = {.root = "/"};
    parse(name, usage, argc, argv, &request);
    umask(022);
    struct record record;
    struct error error;
    char root[PATH_MAX];
    bool done = path_as_typed(request.root, root, &error) && record_open(&record, root, &error) &&
                change(&record, &request, &error);
    if (done)
        conclude(&record, &request);
    else
        log_line("vgpu", "%s", error.text);
    record_close(&record);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_install(int argc, char **argv)
{
    return run("vgpu install", install_usage, argc, argv, install);
}

int command_uninstall(int argc, char **argv)
{
    return run("vgpu uninstall", uninstall_usage, argc, argv, uninstall);
}
