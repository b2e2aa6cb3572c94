/* Ollama's executable has no CUDA in it. It opens each libggml-cuda.so that it finds nearby. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/findings.h"
#include "cli/doctor/libraries.h"
#include "cli/doctor/program.h"

#define BACKEND "libggml-cuda.so"

struct backends {
    unsigned count, sound;
};

/* Ollama puts its library folder, and then the backend's own, first on the search path. */
static void check_backend(const char *libraries, const char *subfolder, struct backends *backends)
{
    char folder[PATH_MAX + NAME_MAX + 2], path[sizeof folder + sizeof BACKEND];
    snprintf(folder, sizeof folder, "%s%s%s", libraries, *subfolder ? "/" : "", subfolder);
    snprintf(path, sizeof path, "%s/" BACKEND, folder);
    if (access(path, F_OK) < 0)
        return;
    char first_folders[2 * sizeof folder];
    snprintf(first_folders, sizeof first_folders, "%s:%s", libraries, folder);
    backends->count++;
    backends->sound += check_file(path, first_folders);
    note_other_drivers_in(first_folders, "Ollama's folder");
}

static void check_backends(const char *libraries, struct backends *backends)
{
    check_backend(libraries, "", backends);
    struct dirent **files;
    int count = scandir(libraries, &files, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (*files[i]->d_name != '.')
            check_backend(libraries, files[i]->d_name, backends);
        free(files[i]);
    }
    if (count >= 0)
        free(files);
}

/* The folder may be the installation, its bin or lib, or the libraries' own. */
static void find_libraries(const char *folder, char libraries[PATH_MAX])
{
    static const char *const places[] = {"lib/ollama", "../lib/ollama", "build/lib/ollama"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char place[PATH_MAX + 32];
        snprintf(place, sizeof place, "%s/%s", folder, places[i]);
        if (realpath(place, libraries))
            return;
    }
    snprintf(libraries, PATH_MAX, "%s", folder);
}

bool check_ollama(const char *path, bool is_folder)
{
    char folder[PATH_MAX], libraries[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s",
             (int)(is_folder ? strlen(path) : (size_t)(strrchr(path, '/') - path)), path);
    find_libraries(folder, libraries);
    size_t first = findings->count;
    struct backends backends = {0};
    check_backends(libraries, &backends);
    if (!backends.count)
        return found(FAULT,
                     "there is no " BACKEND " in %s or its folders, so Ollama has only the CPU. "
                     "Install a build with CUDA, and keep its lib/ollama beside its bin.",
                     libraries);
    /* Ollama tries each backend, and needs only one. */
    for (size_t i = first; backends.sound && i < findings->count; i++)
        if (findings->items[i].level == FAULT)
            findings->items[i].level = WARNING;
    return backends.sound;
}
