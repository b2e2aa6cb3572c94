#include "host/worker/libraries/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/host_libraries.h"
#include "generated/handlers.h"
#include "host/worker/accounting/library_ram.h"
#include "host/worker/core/job.h"
#include "host/worker/driver/backend.h"
#include "host/worker/libraries/clean_heap.h"

struct opening {
    struct job job;
    uint32_t number;
};

/* False if it has none, as a file that only bears the name. */
static bool find_functions(struct library *library, void *file)
{
    bool any = false;
    memset(library->missing, 0, sizeof library->missing);
    for (unsigned i = 0; i < library->description->function_count; i++) {
        void *function = dlsym(file, library->description->functions[i]);
        memcpy((void **)library->functions + i, &function, sizeof function);
        library->missing[i / 8] |= !function << i % 8;
        any |= function != NULL;
    }
    return any;
}

static const struct host_library *host_library_of(const struct library *library)
{
    const struct host_library *found = host_libraries;
    while (strcmp(found->name, library->description->name) != 0)
        found++;
    return found;
}

bool library_load(struct library *library, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct host_library *known = host_library_of(library);
    struct error cause = {"the file of that name has none of its functions"};
    void *file = backend_open_library(known->sonames, &cause);
    pthread_mutex_lock(&lock);
    if (file && !library->is_loaded)
        library->is_loaded = find_functions(library, file);
    pthread_mutex_unlock(&lock);
    return library->is_loaded || fail(error, "cannot load %s: %.240s. " HOW_TO_INSTALL,
                                      known->title, cause.text, HOW_TO_INSTALL_ARGUMENTS(known));
}

bool libraries_load_expected(struct error *error)
{
    for (struct library *const *library = libraries; *library; library++)
        if ((*library)->is_expected && !library_load(*library, error))
            return false;
    return true;
}

bool routine_find(uint32_t number, uint32_t call, struct routine *routine)
{
    for (uint32_t i = 0; i < number; i++)
        if (!libraries[i])
            return false;
    const struct library *library = libraries[number];
    if (!library || !library->is_loaded || call >= library->description->call_count)
        return false;
    *routine = (struct routine){library, &library->description->calls[call]};
    return !call_lacks(library->description, routine->call, library->missing);
}

int32_t routine_run(struct routine routine, const uint64_t *words)
{
    const struct library *library = routine.library;
    heap_is_cleaned = true;
    int32_t status = library->callers[routine.call - library->description->calls](words);
    heap_is_cleaned = false;
    return status;
}

static CUresult run_opening(struct job *job)
{
    library_ram_begin();
    return library_load(libraries[((struct opening *)job)->number], &job->call.explanation)
               ? CUDA_SUCCESS
               : CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
}

static CUresult finish_opening(struct job *job, CUresult status)
{
    uint32_t number = ((struct opening *)job)->number;
    const struct library *library = libraries[number];
    struct bytes missing = {library->missing, (library->description->function_count + 7U) / 8};
    encode_library_open_reply(call_begin_reply(&job->call),
                              &(struct library_open_reply){number, missing});
    return status;
}

CUresult library_agree(struct call *call, const char *name, uint32_t version, uint64_t digest,
                       uint32_t *number)
{
    *number = 0;
    while (libraries[*number] && strcmp(libraries[*number]->description->name, name) != 0)
        ++*number;
    if (!libraries[*number])
        return call_fail(call, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                         "the host's vgpu does not carry lib%s. Upgrade vgpu on the host.", name);
    const struct described_library *own = libraries[*number]->description;
    if (version == own->version && digest == own->digest)
        return CUDA_SUCCESS;
    if (version == own->version)
        return call_fail(call, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                         "this machine and the host have different builds of vgpu's support for "
                         "%s. Install the same one on both.",
                         own->title);
    return call_fail(
        call, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
        "vgpu's support for %s is version %u here and %u on the host. Upgrade vgpu %s.", own->title,
        version, own->version, version < own->version ? "here" : "on the host");
}

CUresult handle_library_open(struct call *call, const struct library_open_request *request,
                             struct library_open_reply *reply)
{
    (void)reply;
    uint32_t number;
    CUresult status =
        library_agree(call, request->name, request->version, request->digest, &number);
    if (status != CUDA_SUCCESS)
        return status;
    static const struct job_kind kind = {.run = run_opening, .finish = finish_opening};
    struct opening *opening = calloc(1, sizeof *opening);
    if (!opening)
        return CUDA_ERROR_OUT_OF_MEMORY;
    opening->number = number;
    return job_start(&opening->job, &kind, call);
}
