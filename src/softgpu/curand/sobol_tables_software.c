#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "softgpu/curand/sobol_tables.h"

struct sobol_tables *sobol_tables;

/* As the device is loaded, since a worker's sandbox may then hide the file. */
__attribute__((constructor)) static void map_tables(void)
{
    Dl_info own;
    char path[PATH_MAX];
    if (!dladdr(&sobol_tables, &own))
        return;
    snprintf(path, sizeof path, "%.*ssobol.tables", (int)(basename(own.dli_fname) - own.dli_fname),
             own.dli_fname);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    void *bytes = lseek(file, 0, SEEK_END) == sizeof *sobol_tables
                      ? mmap(NULL, sizeof *sobol_tables, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    sobol_tables = bytes == MAP_FAILED ? NULL : bytes;
    close(file);
}
