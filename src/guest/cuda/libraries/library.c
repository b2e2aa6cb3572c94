#include "guest/cuda/libraries/library.h"

#include <stdio.h>
#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"

static struct opened_library *opened;

const struct opened_library *library_opened(const struct described_library *description)
{
    const struct opened_library *library = opened;
    while (library && library->description != description)
        library = library->next;
    return library;
}

CUresult library_open(const struct described_library *description, struct context *context)
{
    struct opened_library *library = calloc(1, sizeof *library);
    if (!library)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct library_open_request request = {context->object.id, .version = description->version,
                                           description->digest};
    snprintf(request.name, sizeof request.name, "%s", description->name);
    struct library_open_reply reply = {.missing = {library->missing, sizeof library->missing}};
    struct ticket ticket;
    start_library_open(&ticket, &request, &reply);
    CUresult status = call_finish_holding(&ticket, &context->object);
    if (status != CUDA_SUCCESS || library_opened(description)) {
        free(library);
        return status;
    }
    library->description = description;
    library->number = reply.library;
    library->next = opened;
    opened = library;
    return CUDA_SUCCESS;
}

bool library_offers(const struct opened_library *library, const struct described_call *call)
{
    const char *lacking = call_lacks(library->description, call, library->missing);
    if (lacking)
        report(HOST_LACKS_FUNCTION, library->description->title, lacking);
    return !lacking;
}
