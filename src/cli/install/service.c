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
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

static const char *const unit_folders[] = {
    LOCAL_UNITS,
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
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
    return (strcmp(service->unit, AGENT_UNIT) != 0 && strcmp(service->unit, "vgpud" ENDING) != 0) ||
           fail(error, "%s is vgpu's own. Name the service that is to use the GPU", name);
}

bool unit_find(const struct root *root, const char *unit, char path[PATH_MAX])
{
    for (size_t i = 0; i < COUNT_OF(unit_folders); i++) {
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

static bool warn_of_preload(const struct root *root, const char *path, void *own_drop_in)
{
    char *text = strcmp(path, own_drop_in) != 0 ? root_read(root, path) : NULL;
    if (text && strstr(text, "LD_PRELOAD="))
        log_line("vgpu",
                 "%.100s%.200s sets LD_PRELOAD too, and only one value counts. Set both lists "
                 "together, with \"systemctl edit\".",
                 root->prefix, path);
    free(text);
    return false;
}

void service_warn(const struct root *root, const struct service *service)
{
    char path[PATH_MAX];
    if (unit_find(root, service->unit, path))
        warn_of_preload(root, path, (void *)service->drop_in);
    else
        log_line("vgpu",
                 "there is no %s yet. It will have the GPU once it is installed. If the name is "
                 "wrong, run \"vgpu uninstall --service\" with it.",
                 service->unit);
    for (size_t i = 0; i < COUNT_OF(unit_folders); i++) {
        snprintf(path, sizeof path, "%s/%s.d", unit_folders[i], service->unit);
        root_find(root, path, "*.conf", warn_of_preload, (void *)service->drop_in);
    }
}

static void print_variable(FILE *output, const char *name, const char *value)
{
    fprintf(output, "Environment=\"%s=", name);
    for (; *value; value++)
        fprintf(output, *value == '%' ? "%%%c" : strchr("\"'\\", *value) ? "\\%c" : "%c", *value);
    fputs("\"\n", output);
}

static void print_drop_in(FILE *output, const char *preload, const char *search_folder)
{
    fputs(OWN_FILE_MARK "# Changes here are lost. Make your own with \"systemctl edit\".\n"
                        "[Unit]\n"
                        "# Some programs look for a GPU only once. Without one, they still start.\n"
                        "Wants=" AGENT_UNIT "\n"
                        "After=" AGENT_UNIT " vgpud.service\n"
                        "\n"
                        "[Service]\n",
          output);
    print_variable(output, "VGPU_SERVER", DEFAULT_SERVER);
    print_variable(output, "LD_PRELOAD", preload);
    if (search_folder)
        print_variable(output, "LD_LIBRARY_PATH", search_folder);
}

char *service_drop_in(const char *folder, const char *seen_as, struct error *error)
{
    char *preload = environment_preload_list(folder, seen_as, error), *text = NULL;
    if (!preload)
        return NULL;
    size_t size;
    FILE *output = open_memstream(&text, &size);
    if (output) {
        print_drop_in(output, preload, *preload == '/' ? NULL : seen_as);
        fclose(output);
    }
    free(preload);
    if (!text)
        fail(error, "out of memory");
    return text;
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
