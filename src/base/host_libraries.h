/* The described libraries as a host has them: their files, and the packages that they come from. */
#pragma once

#include "base/util.h"
#include "generated/catalogue.h"

struct host_library {
    const char *name, *title;
    const char *apt, *pip;      /* NVIDIA's packages */
    const char *const *sonames; /* ends with NULL */
};

/* In the order of their names, as are all lists of described libraries. */
static const struct host_library host_libraries[] = {DESCRIBED_ON_HOST};

/* For a format, and its arguments. */
#define HOW_TO_INSTALL                                                                             \
    "Install %s on the host: \"sudo apt install %s\", from NVIDIA's repository. Or \"pip install " \
    "%s\", and add the folder to vgpud's LD_LIBRARY_PATH. Then restart vgpud."
#define HOW_TO_INSTALL_ARGUMENTS(library) (library)->title, (library)->apt, (library)->pip
