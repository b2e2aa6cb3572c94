#include "cli/doctor/libraries.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/nvidia_libraries.h"
#include "cli/doctor/findings.h"
#include "guest/exec/lists.h"

bool library_is_ours(const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) && library_file_is_ours(basename(real));
}

static bool is_noted(const char *path)
{
    for (size_t i = 0; i < findings->count; i++)
        if (!strncmp(findings->items[i].text, path, strlen(path)) &&
            findings->items[i].text[strlen(path)] == ',')
            return true;
    return false;
}

void note_other_driver(const char *path, const char *where)
{
    char real[PATH_MAX];
    if (!realpath(path, real) || library_is_ours(real) || is_noted(real))
        return;
    found(WARNING,
          "%s, found through %s, is not vgpu's libcuda. A program gets it when started without "
          "\"vgpu run\". If it is a stub or a leftover, remove it.",
          real, where);
}

void note_other_drivers_in(const char *folders, const char *where)
{
    static const char *const names[] = {"libcuda.so.1", "libcuda.so"};
    for (struct entry folder = {0}; entry_next(folders, FOLDER_SEPARATORS, &folder);) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%.*s%s/%s", (int)folder.length, folder.text,
                     folder.length ? "" : ".", names[i]);
            note_other_driver(path, where);
        }
    }
}
