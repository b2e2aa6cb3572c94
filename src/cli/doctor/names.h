/* The names of symbols and libraries: which are CUDA's, and lists of them for messages. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/nvidia_libraries.h"

/* What follows the prefix, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static inline bool is_cuda_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(carried_libraries); i++)
        if (carried_libraries[i].functions && after(name, carried_libraries[i].functions))
            return true;
    const char *rest = after(name, "cu");
    return (rest && *rest >= 'A' && *rest <= 'Z') || after(name, "__cuda");
}

/* Those that do not fit are only counted. A zeroed list is empty. */
struct names {
    unsigned count, shown;
    size_t length;
    char text[1200];
};

static inline void names_add(struct names *names, const char *name, size_t length)
{
    const size_t kept_for_the_count = 32;
    char *end = names->text + names->length;
    size_t left = sizeof names->text - names->length;
    if (names->count++ == names->shown && length + kept_for_the_count < left)
        names->length +=
            snprintf(end, left, "%s%.*s", names->shown++ ? ", " : "", (int)length, name);
    else
        snprintf(end, left, " and %u more", names->count - names->shown);
}
