/* Ends a worker against its guest's will, and tells the guest why. */
#pragma once

#include <cuda.h>

/* Tells the guest why this worker is about to end. From any thread. */
void dismissal_explain(CUresult status, const char *reason);

/* For when vgpud has hung up the bell. Passes on its reason, if it gave one, and ends. */
_Noreturn void dismissal_obey(void);
