/* Which of the host's GPUs a tenant is given, as the operator named them. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/uuid.h"

enum {
    MOST_CHOSEN_GPUS = 64
};

#define ALL_GPUS "all"

/* Zeroed, it shows the tenant every GPU. */
struct gpu_choice {
    bool is_pool; /* the tenant sees one of them, which vgpud picks */
    char list[MOST_CHOSEN_GPUS * UUID_TEXT_SIZE]; /* with commas between; a pool may be ALL_GPUS */
};

/* Takes ordinals and UUIDs, or the starts of UUIDs, with commas between; or "all" or "none". */
bool gpu_choice_parse(const char *text, bool is_pool, struct gpu_choice *choice,
                      struct error *error);

/* The host's GPUs by ordinal. */
struct host_gpus {
    size_t count;
    char uuids[MOST_CHOSEN_GPUS][UUID_TEXT_SIZE];
};

/* Host ordinals, in the order in which the tenant sees them. */
struct gpu_set {
    size_t count;
    uint8_t ordinals[MOST_CHOSEN_GPUS];
};

/* Fails unless each entry names one of the host's GPUs, and no two name the same. */
bool gpu_choice_resolve(const struct gpu_choice *choice, const struct host_gpus *host,
                        struct gpu_set *set, struct error *error);
