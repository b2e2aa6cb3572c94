#include "guest/cuda/private_tables.h"

#include <string.h>

#include "guest/core/foreign_code.h"
#include "guest/cuda/cupti.h"

/* NVIDIA's runtime asks for the first as it starts, and gives up without it. */
#define RUNTIME_NEEDS "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9"
#define RUNTIME_TRIES "\xf8\xcf\xf9\x51\x21\x46\x8b\x4e\xb9\xe2\xfb\x46\x9e\x7c\x0d\xd9"
#define COMPILERS_TRY "\xda\x91\x51\xd3\x3a\xe6\xcc\x41\xa5\xc0\x4f\x26\xd5\x33\xe3\x28"

static bool is(const CUuuid *id, const char *bytes)
{
    return !memcmp(id, bytes, sizeof *id);
}

CUresult private_table_refuse(const CUuuid *id)
{
    cupti_prepare_for_refusal(id);
    if (!is(id, RUNTIME_TRIES) && !is(id, COMPILERS_TRY))
        foreign_report_table(id, is(id, RUNTIME_NEEDS));
    return is(id, RUNTIME_NEEDS) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_INVALID_VALUE;
}
