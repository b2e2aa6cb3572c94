#include "base/switches.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n\"'"

/* In the order of the bits. */
static const char *const known[] = {
    "queue",     "local-answers", "sync-elision", "spin",   "zero-copy",
    "lazy-load", "module-cache",  "paths",        "avx512",
};

static unsigned bits_named(const char *name, size_t length)
{
    if (length == 3 && !strncasecmp(name, "all", length))
        return (1u << COUNT_OF(known)) - 1;
    for (unsigned i = 0; i < COUNT_OF(known); i++)
        if (strlen(known[i]) == length && !strncasecmp(name, known[i], length))
            return 1u << i;
    return 0;
}

bool shortcuts_parse(const char *names, unsigned *shortcuts, struct error *error)
{
    *shortcuts = 0;
    while (names && *(names += strspn(names, SEPARATORS))) {
        size_t length = strcspn(names, SEPARATORS);
        unsigned bits = bits_named(names, length);
        if (!bits)
            return fail(error,
                        "VGPU_DISABLE names \"%.*s\", which is no shortcut. Use queue, "
                        "local-answers, sync-elision, spin, zero-copy, lazy-load, module-cache, "
                        "paths, avx512 or all.",
                        (int)min_u64(length, 64), names);
        *shortcuts |= bits;
        names += length;
    }
    return true;
}

bool shortcut_disabled_here(enum shortcut shortcut)
{
    unsigned disabled = 0;
    struct error ignored;
    shortcuts_parse(getenv("VGPU_DISABLE"), &disabled, &ignored);
    return disabled & shortcut;
}
