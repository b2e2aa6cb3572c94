/* Private namespaces, for root and for an ordinary user alike. */
#pragma once

#include <stdbool.h>

/* Enters a user namespace in which the process keeps its own ids, and may make the other kinds. */
bool user_namespace_enter(void);

/* Takes flags of unshare. It goes by way of a user namespace if it has to, and sets errno. */
bool namespaces_enter(int kinds);
