/*
 * Ollama looks for a GPU once, as it starts, so one that is running may have none although all else
 * is well. Only its log says what it found. This reads /proc and that log, and connects to nothing.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/doctor/names.h"
#include "cli/doctor/subprocess.h"
#include "cli/machine.h"

#define DEVICE_LINE "msg=\"inference compute\""

enum device {
    NOT_KNOWN,
    THE_CPU,
    A_GPU,
};

/* A file of /proc. Two zeros follow it, so that a list of strings ends with an empty one. */
struct text {
    char bytes[128 * KIB];
};

static bool read_about(const char *process, const char *file, struct text *text)
{
    char path[NAME_MAX + 32];
    snprintf(path, sizeof path, "/proc/%s/%s", process, file);
    FILE *input = fopen(path, "re");
    size_t size = input ? fread(text->bytes, 1, sizeof text->bytes - 2, input) : 0;
    if (input)
        fclose(input);
    text->bytes[size] = text->bytes[size + 1] = '\0';
    return size;
}

static const char *variable(const struct text *environment, const char *name_and_sign)
{
    for (const char *entry = environment->bytes; *entry; entry += strlen(entry) + 1)
        if (after(entry, name_and_sign))
            return after(entry, name_and_sign);
    return "";
}

static bool is_ollama_server(const char *process)
{
    static struct text words;
    if (!read_about(process, "cmdline", &words))
        return false;
    const char *command = words.bytes + strlen(words.bytes) + 1;
    return after(basename(words.bytes), "ollama") &&
           (!strcmp(command, "serve") || !strcmp(command, "start"));
}

/* A process has a pid in each namespace down to its own, so one in a container has more than ours.
 */
static unsigned count_pids(const char *process)
{
    static struct text status;
    read_about(process, "status", &status);
    const char *line = strstr(status.bytes, "\nNSpid:");
    unsigned count = 0;
    while (line && *++line && *line != '\n')
        count += *line == '\t';
    return count;
}

/* Its unit's name, or an empty one. A user's own services are not the system's to restart. */
static const char *service_of(const char *process)
{
    static struct text groups;
    read_about(process, "cgroup", &groups);
    char *path = strstr(groups.bytes, ":/system.slice/");
    if (!path)
        return "";
    *strchrnul(path, '\n') = '\0';
    return strstr(basename(path), ".service") ? basename(path) : "";
}

static FILE *open_log(const char *process)
{
    char path[NAME_MAX + 32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%s/fd/2", process);
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
        return fopen(path, "re");
    snprintf(path, sizeof path, "_PID=%s", process);
    const char *argv[] = {"/bin/journalctl",          "--boot", "--output=cat",
                          "--grep=inference compute", path,     NULL};
    int status;
    struct error unused;
    return subprocess_run(&(struct subprocess){.argv = argv}, &status, &unused);
}

/* A file may hold earlier runs too. */
static enum device device_in_log(const char *process)
{
    enum device device = NOT_KNOWN;
    FILE *log = open_log(process);
    for (char line[4096]; log && fgets(line, sizeof line, log);)
        if (strstr(line, DEVICE_LINE))
            device = strstr(line, " library=cpu") ? THE_CPU : A_GPU;
        else if (strstr(line, "msg=\"Listening on "))
            device = NOT_KNOWN;
    if (log)
        fclose(log);
    return device;
}

static bool is_meant_for_the_cpu(const struct text *environment)
{
    return after(variable(environment, "OLLAMA_LLM_LIBRARY="), "cpu") ||
           !strcmp(variable(environment, "CUDA_VISIBLE_DEVICES="), "-1");
}

static bool uses_checked_server(const struct text *environment)
{
    const char *server = variable(environment, "VGPU_SERVER=");
    struct address its, checked;
    struct error unused;
    return address_parse(*server ? server : DEFAULT_SERVER, &its, &unused) &&
           address_parse(findings->socket, &checked, &unused) && address_same(&its, &checked);
}

static void judge_with_vgpu(const char *process, const struct text *environment)
{
    enum device device = device_in_log(process);
    const char *service = service_of(process);
    /* "vgpu run" puts that folder there, and starts nothing before the host has answered. */
    bool has_waited = strstr(variable(environment, "PATH="), "/lib/vgpu/bin");
    if (device == THE_CPU)
        found(
            FAULT,
            "the Ollama that is running (pid %s) has no GPU. It looks only once, and may have "
            "started before the host was there. Restart it%s%s. If that does not help, run \"vgpu "
            "doctor ollama\".",
            process, *service ? " with: systemctl restart " : "", service);
    else if (device == A_GPU)
        found(OK, "the Ollama that is running (pid %s) has found a GPU", process);
    else if (!has_waited)
        found(WARNING,
              "the Ollama that is running (pid %s) has vgpu, but no GPU if it started before the "
              "host was there. Its log does not tell from here. If that has \"library=cpu\", "
              "restart it.",
              process);
}

static void judge_without_vgpu(const char *process, enum level level)
{
    enum device device = device_in_log(process);
    if (device == A_GPU || (device == NOT_KNOWN && machine_has_nvidia()))
        return;
    const char *service = service_of(process);
    struct error remedy;
    if (after(service, "ollama"))
        fail(&remedy, "Run \"vgpu install --service %s\", and restart it", service);
    else
        fail(&remedy, "Start it again as \"vgpu run -- ollama serve\"");
    found(level,
          "the Ollama that is running (pid %s) was started without vgpu, and has no GPU. %s.",
          process, remedy.text);
}

static void judge_another_users(const char *process, enum level level)
{
    enum device device = device_in_log(process);
    if (device != A_GPU)
        found(device == THE_CPU ? level : WARNING,
              "the Ollama that is running (pid %s) %s no GPU. It is another user's, so run the "
              "doctor as root to learn more.",
              process, device == THE_CPU ? "has" : "may have");
}

static void judge(const char *process)
{
    static struct text environment;
    /* An Ollama that names no server is at fault only if the check is of the machine's own. */
    enum level level = !strcmp(findings->socket, DEFAULT_SERVER) ? FAULT : WARNING;
    if (!read_about(process, "environ", &environment))
        judge_another_users(process, level);
    else if (is_meant_for_the_cpu(&environment))
        return;
    else if (!strstr(variable(&environment, "LD_PRELOAD="), "libvgpu-"))
        judge_without_vgpu(process, level);
    else if (uses_checked_server(&environment))
        judge_with_vgpu(process, &environment);
}

bool check_running_ollama(void)
{
    check_begin("ollama");
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));)
        if (is_ollama_server(entry->d_name) && count_pids(entry->d_name) == count_pids("self"))
            judge(entry->d_name);
    if (processes)
        closedir(processes);
    return !findings_have_fault(0);
}
