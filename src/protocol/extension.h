/* The id under which vgpu's libcuda, and no other, answers cuGetExportTable. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <string.h>

#define EXTENSION_ID \
    ((const CUuuid){{'v', 'g', 'p', 'u', '-', 'e', 'x', 't', 'e', 'n', 's', 'i', 'o', 'n', 0, 1}})

static inline bool is_extension_id(const CUuuid *id)
{
    return id && memcmp(id, &EXTENSION_ID, sizeof *id) == 0;
}
