/*
 * Charges the host's RAM that libraries take by themselves, for code, caches and plans. It is what
 * this worker has grown by since it opened the first, beyond its other charges. So it is known only
 * afterwards, and only under a quota. From any thread.
 */
#pragma once

#include "host/worker/core/call.h"

/* Before a library is loaded. */
void library_ram_begin(void);

/* Before a slow call. It fails while the quota still lacks room for what an earlier one took. */
CUresult library_ram_check(struct call *call, const char *title);

/* After one. If the quota has no room it fails, and the caller destroys what the call has made. */
CUresult library_ram_admit(struct call *call, const char *title);

/* After some may have been freed, or taken by a call that cannot be undone. */
void library_ram_update(void);

/* The same, now and then. */
void library_ram_refresh(void);
