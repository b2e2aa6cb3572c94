/* Events. One that is known to be complete is answered for without the worker. */
#pragma once

#include <cuda.h>

/* Whether a launch may record the event, with these flags. */
CUresult event_check_for_launch(CUevent handle, unsigned flags);
