#include "guest/core/session.h"

struct session session = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool shortcut_is_on(enum shortcut shortcut)
{
    return !(session.disabled_shortcuts & shortcut);
}
