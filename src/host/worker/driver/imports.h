/* Changes where one loaded library's calls to a function of another lead. */
#pragma once

#include <stdbool.h>

/* For the library that holds the address. False if it does not call a function of that name. */
bool import_redirect(const void *in_library, const char *name, void *replacement);
