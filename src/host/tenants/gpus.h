/* Which of the host's GPUs a tenant is given, as the operator named them. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/uuid.h"
#include "host/gpus.h"

#define ALL_GPUS "all"

/* Zeroed, it shows the tenant every GPU. */
struct gpu_choice {
    bool is_pool; /* the tenant sees one of them, which vgpud picks */
    char list[MOST_CHOSEN_GPUS * UUID_TEXT_SIZE]; /* with commas between; a pool may be ALL_GPUS */
};

/* Takes ordinals and UUIDs, or the starts of UUIDs, with commas between; or "all" or "none". */
bool gpu_choice_parse(const char *text, bool is_pool, struct gpu_choice *choice,
                      struct error *error);

/* A tenant's, for its first GPU, its second, and so on. */
struct gpu_identities {
    size_t count;
    struct gpu_identity at[MOST_CHOSEN_GPUS];
};

/* Gives a bit for each ordinal. Fails unless each entry names one of the host's GPUs. */
bool gpu_choice_resolve(const struct gpu_choice *choice, const struct host_gpus *host,
                        uint64_t *set, struct error *error);
