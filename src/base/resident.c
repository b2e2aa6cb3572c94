#include "base/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static uint64_t field(const char *line, const char *name)
{
    size_t length = strlen(name);
    return strncmp(line, name, length) == 0 ? strtoull(line + length, NULL, 10) * KIB : 0;
}

struct resident resident_read(pid_t pid)
{
    struct resident resident = {0};
    char path[32], line[128];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *status = fopen(path, "re");
    if (!status)
        return resident;
    while (fgets(line, sizeof line, status)) {
        resident.own += field(line, "RssAnon:") + field(line, "VmSwap:") + field(line, "VmPTE:");
        resident.shared += field(line, "RssShmem:");
    }
    fclose(status);
    return resident;
}
