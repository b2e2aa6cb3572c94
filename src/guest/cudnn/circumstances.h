/* What the host's status for a queued call rests on, as a hash for guest/accepted.h. */
#pragma once

#include <cudnn.h>

#include "base/util.h"
#include "guest/accepted.h"

/* Of the call's name, the handle's device, its descriptors' values, and the operands' alignments.
 */
uint64_t circumstances_hash(const char *call, cudnnHandle_t handle, const void *values, size_t size,
                            const void *const *operands, size_t count);

/* The values are a structure with no padding. */
#define CIRCUMSTANCES(handle, values, ...)                                                         \
    circumstances_hash(__func__, handle, &(values), sizeof(values), (const void *[]){__VA_ARGS__}, \
                       COUNT_OF(((const void *[]){__VA_ARGS__})))

/* Passes the host's status through. The reason for a refusal is then the host's too. */
cudnnStatus_t circumstances_note(uint64_t hash, cudnnStatus_t status);
