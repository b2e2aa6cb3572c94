/* Tests steer this driver by the files that they put beside it. */
#pragma once

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* NULL if there is no such file. */
static inline FILE *open_beside_driver(const char *name)
{
    static const char anchor;
    Dl_info self;
    char path[PATH_MAX + 32];
    dladdr(&anchor, &self);
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname, name);
    return fopen(path, "re");
}

static inline bool is_beside_driver(const char *name)
{
    FILE *file = open_beside_driver(name);
    return file && fclose(file) == 0;
}
