#include "cli/install/service.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/address.h"
#include "cli/environment.h"
#include "cli/install/record.h"

#define ENDING ".service"
/* It sorts before "override.conf", so that the operator's own settings win. */
#define DROP_IN "50-vgpu.conf"
/* It sorts after the usual names, since it holds their values too. */
#define PRELOAD_DROP_IN "zz-vgpu-preload.conf"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

const char *const unit_folders[] = {
    LOCAL_UNITS,
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
    NULL,
};

bool service_parse(const char *name, struct service *service, struct error *error)
{
    const char *dot = strrchr(name, '.');
    size_t length = dot && !strcmp(dot, ENDING) ? (size_t)(dot - name) : strlen(name);
    if (!length || strchr(".@", *name) || name[strspn(name, NAME_CHARACTERS)] ||
        length + sizeof ENDING > sizeof service->unit)
        return fail(error,
                    "\"%.100s\" cannot be a service's name. Give it as \"systemctl "
                    "list-unit-files\" shows it, such as ollama",
                    name);
    snprintf(service->unit, sizeof service->unit, "%.*s" ENDING, (int)length, name);
    snprintf(service->drop_in, sizeof service->drop_in, LOCAL_UNITS "/%s.d/" DROP_IN,
             service->unit);
    snprintf(service->preload_drop_in, sizeof service->preload_drop_in,
             LOCAL_UNITS "/%s.d/" PRELOAD_DROP_IN, service->unit);
    return (strcmp(service->unit, AGENT_UNIT) != 0 && strcmp(service->unit, "vgpud" ENDING) != 0) ||
           fail(error, "%s is vgpu's own. Name the service that is to use the GPU", name);
}

bool unit_find(const struct root *root, const char *unit, char path[PATH_MAX])
{
    for (size_t i = 0; unit_folders[i]; i++) {
        snprintf(path, PATH_MAX, "%s/%s", unit_folders[i], unit);
        if (root_has(root, path))
            return true;
    }
    const char *at = strchr(unit, '@');
    if (!at || !strcmp(at + 1, ENDING))
        return false;
    char template[NAME_MAX + 1];
    snprintf(template, sizeof template, "%.*s@" ENDING, (int)(at - unit), unit);
    return unit_find(root, template, path);
}

bool service_of_drop_in(const char *path, struct service *service)
{
    char name[sizeof service->unit];
    struct error unused;
    int length = (int)strlen(path) - (int)strlen(LOCAL_UNITS "/.d/" DROP_IN);
    if (length <= 0)
        return false;
    snprintf(name, sizeof name, "%.*s", length, path + strlen(LOCAL_UNITS "/"));
    return service_parse(name, service, &unused) && !strcmp(service->drop_in, path);
}

void service_warn(const struct root *root, const struct service *service)
{
    char path[PATH_MAX];
    if (!unit_find(root, service->unit, path))
        log_line("vgpu",
                 "there is no %s yet. It will have the GPU once it is installed. If the name is "
                 "wrong, run \"vgpu uninstall --service '%s'\".",
                 service->unit, service->unit);
}

static void print_escaped(FILE *output, const char *text, size_t length)
{
    for (const char *end = text + length; text < end; text++)
        fprintf(output, *text == '%' ? "%%%c" : strchr("\"'\\", *text) ? "\\%c" : "%c", *text);
}

static void print_variable(FILE *output, const char *name, const char *value)
{
    fprintf(output, "Environment=\"%s=", name);
    print_escaped(output, value, strlen(value));
    fputs("\"\n", output);
}

/* systemd takes quotes and backslashes in an argument, but not in a program's own path. */
static void print_wait(FILE *output, const char *seen_as)
{
    fprintf(output, "ExecStartPre=%s\"", strpbrk(seen_as, "\"'\\") ? "/usr/bin/env " : "");
    print_escaped(output, seen_as, strlen(seen_as) - strlen(GUEST_FOLDER));
    fputs("/bin/vgpu\" wait --preloaded\n", output);
}

static void print_drop_in(FILE *output, const char *preload, const char *seen_as)
{
    fputs(OWN_FILE_MARK
          "# Changes here are lost. Make your own with \"systemctl edit\".\n"
          "[Unit]\n"
          "Wants=" AGENT_UNIT "\n"
          "After=" AGENT_UNIT " vgpud.service\n"
          "# Some programs look for a GPU only once. So without one the start fails, and is\n"
          "# tried again until the host is there.\n"
          "OnFailure=" RETRY_UNIT "@%n.service\n"
          "\n"
          "[Service]\n",
          output);
    print_wait(output, seen_as);
    print_variable(output, "VGPU_SERVER", DEFAULT_SERVER);
    print_variable(output, "LD_PRELOAD", preload);
    if (*preload != '/')
        print_variable(output, "LD_LIBRARY_PATH", seen_as);
}

/* The service's own entries are as its files spell them, with any specifiers. */
static void print_preload_drop_in(FILE *output, const char *preload, const char *own)
{
    fputs(OWN_FILE_MARK "# The service's own LD_PRELOAD, and vgpu's. After a change to the first, "
                        "run \"vgpu install\".\n"
                        "[Service]\n"
                        "Environment=\"LD_PRELOAD=",
          output);
    for (struct entry entry = {0}; entry_next(own, PRELOAD_SEPARATORS, &entry);)
        if (entry.length && !is_guest_library(entry) && environment_preloads_first(entry))
            fprintf(output, "%.*s:", (int)entry.length, entry.text);
    print_escaped(output, preload, strlen(preload));
    for (struct entry entry = {0}; entry_next(own, PRELOAD_SEPARATORS, &entry);)
        if (!environment_preloads_first(entry))
            fprintf(output, ":%.*s", (int)entry.length, entry.text);
    fputs("\"\n", output);
}

static char *drop_in_text(const char *folder, const char *seen_as, const char *own,
                          struct error *error)
{
    char *preload = environment_preload_list(folder, seen_as, error), *text = NULL;
    if (!preload)
        return NULL;
    size_t size;
    FILE *output = open_memstream(&text, &size);
    if (output) {
        if (own)
            print_preload_drop_in(output, preload, own);
        else
            print_drop_in(output, preload, seen_as);
        fclose(output);
    }
    free(preload);
    if (!text)
        fail(error, "out of memory");
    return text;
}

char *service_drop_in(const char *folder, const char *seen_as, struct error *error)
{
    return drop_in_text(folder, seen_as, NULL, error);
}

char *service_preload_drop_in(const char *folder, const char *seen_as, const char *own,
                              struct error *error)
{
    return drop_in_text(folder, seen_as, own, error);
}

bool services_reload(const struct root *root)
{
    if (*root->prefix || !root_has_folder(root, "/run/systemd/system"))
        return false;
    char *const words[] = {"systemctl", "daemon-reload", NULL};
    pid_t pid;
    int status;
    if (posix_spawnp(&pid, *words, NULL, NULL, words, environ) != 0 ||
        waitpid(pid, &status, 0) < 0 || status != 0)
        log_line("vgpu", "systemd has not read the change. Run \"systemctl daemon-reload\".");
    return true;
}
