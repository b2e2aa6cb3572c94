#include "host/worker/accounting/primary.h"

#include <pthread.h>

#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/print_buffer.h"

static pthread_mutex_t locks[MOST_DEVICES];
static unsigned holders[MOST_DEVICES];

CUresult primary_retain(struct call *call, CUdevice device, CUcontext *primary)
{
    pthread_mutex_lock(&locks[device]);
    CUresult status = holders[device] ? backend.cuDevicePrimaryCtxRetain(primary, device)
                                      : overhead_create_primary(call, device, primary);
    holders[device] += status == CUDA_SUCCESS;
    pthread_mutex_unlock(&locks[device]);
    return status;
}

void primary_release(CUdevice device)
{
    pthread_mutex_lock(&locks[device]);
    backend.cuDevicePrimaryCtxRelease_v2(device);
    if (!--holders[device]) {
        /* A library may hold it too, for good, and so keep its limits and memory. */
        backend.cuDevicePrimaryCtxReset_v2(device);
        print_buffer_charge(NULL, device, 0);
        overhead_forget_primary(device);
    }
    pthread_mutex_unlock(&locks[device]);
}
