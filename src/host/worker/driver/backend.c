#include "host/worker/driver/backend.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/fatbin.h"
#include "base/paths.h"
#include "protocol/extension.h"

struct backend backend;

struct symbol {
    const char *name;
    size_t offset;
};

#define SYMBOL(name) {#name, offsetof(struct backend, name)},

struct part {
    const struct symbol *symbols; /* ends with no name */
    const char *nvidia_file;
    const char *remedy;
};

static const struct part driver_part = {
    (const struct symbol[]){DRIVER_FUNCTIONS(SYMBOL){0}},
    "libcuda.so.1",
    "Install NVIDIA's driver for CUDA 12.4 or later on the host.",
};
static const struct part nvml_part = {
    (const struct symbol[]){NVML_FUNCTIONS(SYMBOL){0}},
    "libnvidia-ml.so.1",
    "Install NVML, which comes with NVIDIA's driver, on the host.",
};

static const struct {
    const char *name;
    const char *file; /* beside the worker; NULL for NVIDIA's own libraries */
    unsigned image_kinds;
    bool runs_kernels;
} choices[] = {
    {"nvidia", NULL, IMAGE_PTX | IMAGE_CUBIN, true},
    {"software", "libvgpu-software.so", IMAGE_PTX, true},
    {"null", "libvgpu-null.so", IMAGE_PTX, false},
};

static char embedded_library[PATH_MAX];
static pthread_mutex_t complaint_lock = PTHREAD_MUTEX_INITIALIZER;
static struct error latest_complaint;
static _Thread_local struct error latest_refusal;

static void *open_part(const struct part *part, struct error *error)
{
    void *library =
        dlopen(*embedded_library ? embedded_library : part->nvidia_file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail(error, "%s. %s", dlerror(),
             *embedded_library ? "Build or install vgpu again." : part->remedy);
    return library;
}

static void *load_part(const struct part *part, struct error *error)
{
    void *library = open_part(part, error);
    for (const struct symbol *symbol = part->symbols; library && symbol->name; symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function) {
            fail(error, "%s has no %s. %s", part->nvidia_file, symbol->name, part->remedy);
            return NULL;
        }
        memcpy((char *)&backend + symbol->offset, &function, sizeof function);
    }
    return library;
}

/* Serving from our own guest library would start workers without end. */
static bool is_guest_library(void *library)
{
    __typeof__(cuGetExportTable) *get_table = dlsym(library, "cuGetExportTable");
    const void *table;
    return get_table && get_table(&table, &EXTENSION_ID) == CUDA_SUCCESS;
}

static void note_complaint(void *unused, CUlogLevel level, char *text, size_t length)
{
    (void)unused;
    if (level != CU_LOG_LEVEL_ERROR)
        return;
    pthread_mutex_lock(&complaint_lock);
    fail(&latest_complaint, "%.*s", (int)min_u64(length, sizeof latest_complaint.text), text);
    if (*embedded_library)
        latest_refusal = latest_complaint;
    pthread_mutex_unlock(&complaint_lock);
}

bool backend_take_complaint(struct error *complaint)
{
    pthread_mutex_lock(&complaint_lock);
    *complaint = latest_complaint;
    latest_complaint.text[0] = '\0';
    pthread_mutex_unlock(&complaint_lock);
    return complaint->text[0];
}

bool backend_take_refusal(struct error *refusal)
{
    if (!latest_refusal.text[0])
        return false;
    *refusal = latest_refusal;
    latest_refusal.text[0] = '\0';
    return true;
}

static bool start_nvml(struct error *error)
{
    if (!load_part(&nvml_part, error))
        return false;
    nvmlReturn_t started = backend.nvmlInit_v2();
    return started == NVML_SUCCESS ||
           fail(error, "NVML failed on the host with error %d. Check that nvidia-smi works there.",
                started);
}

static bool start(struct error *error)
{
    void *driver = load_part(&driver_part, error);
    if (!driver)
        return false;
    if (is_guest_library(driver))
        return fail(error, "libcuda.so.1 is vgpu's own guest library. Take vgpu out of vgpud's "
                           "LD_PRELOAD and LD_LIBRARY_PATH. If \"vgpu install\" was run here, run "
                           "\"vgpu uninstall\", and install NVIDIA's driver.");
    CUresult status = backend.cuInit(0);
    if (status != CUDA_SUCCESS)
        return fail(error, "cuInit failed on the host with %s. Check that nvidia-smi works there.",
                    backend_error_name(status));

    /* Drivers before 12.9 keep no log, and their errors come without an explanation. */
    __typeof__(cuLogsRegisterCallback) *listen = dlsym(driver, "cuLogsRegisterCallback");
    CUlogsCallbackHandle registration;
    if (listen)
        listen(note_complaint, NULL, &registration);

    return start_nvml(error);
}

static bool choose(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (strcmp(name, choices[i].name) != 0)
            continue;
        backend.image_kinds = choices[i].image_kinds;
        backend.runs_kernels = choices[i].runs_kernels;
        return !choices[i].file || *embedded_library ||
               path_beside_program(choices[i].file, embedded_library, error);
    }
    return fail(error, "there is no backend named \"%.64s\". Use auto, nvidia, software or null.",
                name);
}

void backend_keep_open(const char *name)
{
    struct error reported_later;
    if (!choose(name, &reported_later))
        *embedded_library = '\0';
    else if (*embedded_library)
        open_part(&driver_part, &reported_later);
}

bool backend_load(const char *name, struct error *error)
{
    static bool started;
    return started = started || (choose(name, error) && start(error));
}

bool backend_load_nvml(const char *name, struct error *error)
{
    return choose(name, error) && start_nvml(error);
}

void *backend_open_library(const char *const *sonames, struct error *error)
{
    if (*embedded_library)
        return open_part(&driver_part, error);
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/"};
    for (size_t i = 0; sonames[i / COUNT_OF(folders)]; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s", folders[i % COUNT_OF(folders)],
                 sonames[i / COUNT_OF(folders)]);
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        /* A cause that names another file is of a library that was found. */
        const char *cause = dlerror();
        if (i == 0 || strncmp(cause, path, strlen(path)) != 0)
            fail(error, "%s", cause);
    }
    return NULL;
}

const char *backend_error_name(CUresult status)
{
    const char *name = NULL;
    return backend.cuGetErrorName(status, &name) == CUDA_SUCCESS ? name : "an unknown error";
}
