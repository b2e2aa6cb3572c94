#include "host/daemon/workers/inventory.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host_libraries.h"
#include "host/sandbox/libraries.h"

/* The one that a worker would open, or NULL. */
static const char *installed_soname(const struct host_library *library)
{
    const char *const *soname = library->sonames;
    while (*soname && !library_is_installed(*soname))
        soname++;
    return *soname;
}

void inventory_log(void)
{
    char found[512] = "";
    for (size_t i = 0; i < COUNT_OF(host_libraries); i++) {
        const struct host_library *library = &host_libraries[i];
        const char *soname = installed_soname(library);
        size_t length = strlen(found);
        if (soname)
            snprintf(found + length, sizeof found - length, "%s%s (%s)", length ? ", " : "",
                     library->title, soname);
        else
            log_line("vgpud", "found no %s. For programs that use it: sudo apt install %s",
                     library->title, library->apt);
    }
    if (*found)
        log_line("vgpud", "found %s", found);
}
