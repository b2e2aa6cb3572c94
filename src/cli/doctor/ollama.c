/*
 * Ollama's executable has no CUDA in it. Each libggml-cuda.so that it finds nearby is opened by a
 * child: before 0.30 by Ollama itself, and since then by the llama-server among its libraries.
 */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/findings.h"
#include "cli/doctor/libraries.h"
#include "cli/doctor/names.h"
#include "cli/doctor/program.h"

#define BACKEND "libggml-cuda.so"

struct installation {
    char libraries[PATH_MAX];
    bool has_server;
    const char *only_backend; /* the folder that the user has told Ollama to use, or NULL */
    unsigned backends, passed_over, sound;
};

static bool has_file(const char *folder, const char *pattern)
{
    struct dirent **files;
    int count = scandir(folder, &files, NULL, NULL);
    bool has = false;
    for (int i = 0; i < count; i++) {
        has |= !fnmatch(pattern, files[i]->d_name, 0);
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    return has;
}

/* Before 0.30, llama.cpp was inside Ollama's executable, and there was no libllama. */
static bool check_server(struct installation *ollama)
{
    char path[PATH_MAX + sizeof "/llama-server"];
    snprintf(path, sizeof path, "%s/llama-server", ollama->libraries);
    ollama->has_server = access(path, F_OK) == 0 || has_file(ollama->libraries, "libllama.so*");
    if (!ollama->has_server)
        return true;
    if (access(path, X_OK) < 0)
        return found(FAULT,
                     "cannot run %s: %s. Ollama finds GPUs and runs models with it. Install Ollama "
                     "again, with all of its lib/ollama.",
                     path, strerror(errno));
    return check_file(path, ollama->libraries, SERVER);
}

/* Ollama puts its library folder, and then the backend's own, first on the search path. */
static void check_subfolder(struct installation *ollama, const char *subfolder)
{
    char folder[PATH_MAX + NAME_MAX + 2], path[sizeof folder + sizeof BACKEND];
    snprintf(folder, sizeof folder, "%s%s%s", ollama->libraries, *subfolder ? "/" : "", subfolder);
    if (after(subfolder, "mlx_cuda"))
        found(WARNING,
              "Ollama runs safetensors models with %s, which has never been run "
              "on vgpu. Use models in GGUF.",
              folder);
    snprintf(path, sizeof path, "%s/" BACKEND, folder);
    if (access(path, F_OK) < 0)
        return;
    if (*subfolder && ollama->only_backend && strcmp(subfolder, ollama->only_backend) != 0) {
        ollama->passed_over++;
        return;
    }
    char first_folders[2 * sizeof folder];
    snprintf(first_folders, sizeof first_folders, "%s:%s", ollama->libraries, folder);
    ollama->backends++;
    ollama->sound +=
        check_file(path, first_folders, ollama->has_server ? SERVER_BACKEND : ANY_FILE);
    note_other_drivers_in(first_folders, "Ollama's folder");
}

static void check_backends(struct installation *ollama)
{
    /* A name that starts with mlx_ chooses among the runners of safetensors models. */
    const char *chosen = getenv("OLLAMA_LLM_LIBRARY");
    ollama->only_backend = chosen && *chosen && !after(chosen, "mlx_") ? chosen : NULL;
    check_subfolder(ollama, "");
    struct dirent **files;
    int count = scandir(ollama->libraries, &files, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (*files[i]->d_name != '.')
            check_subfolder(ollama, files[i]->d_name);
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
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s",
             (int)(is_folder ? strlen(path) : (size_t)(strrchr(path, '/') - path)), path);
    struct installation ollama = {0};
    find_libraries(folder, ollama.libraries);
    if (!check_server(&ollama))
        return false;
    size_t first = findings->count;
    check_backends(&ollama);
    if (!ollama.backends && ollama.passed_over)
        return found(FAULT,
                     "OLLAMA_LLM_LIBRARY=%s keeps Ollama from each " BACKEND " in %s. Unset it.",
                     ollama.only_backend, ollama.libraries);
    if (!ollama.backends)
        return found(FAULT,
                     "there is no " BACKEND " in %s or its folders, so Ollama has only the CPU. "
                     "Install a build with CUDA, and keep its lib/ollama beside its bin.",
                     ollama.libraries);
    /* Ollama tries each backend, and needs only one. */
    for (size_t i = first; ollama.sound && i < findings->count; i++)
        if (findings->items[i].level == FAULT)
            findings->items[i].level = WARNING;
    return ollama.sound;
}
