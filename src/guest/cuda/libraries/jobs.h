/* A described library's blocking calls. Each gives up the lock, and sets the library's own status.
 */
#pragma once

#include "guest/cuda/libraries/library.h"
#include "guest/cuda/libraries/object.h"

CUresult library_ask(const struct opened_library *library, const struct place *place,
                     const struct forwarded *request, int32_t *status);

/* For a call that needs no context, and so no opened library either. */
CUresult library_query(const struct forwarded *request, int32_t *status);

CUresult library_create(const struct opened_library *library, const struct place *place,
                        const struct forwarded *request, int32_t *status);

CUresult library_destroy(struct library_object *object, int32_t *status);
