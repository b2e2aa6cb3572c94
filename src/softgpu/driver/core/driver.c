#include "softgpu/driver/core/driver.h"

#include <stdatomic.h>

#include "softgpu/driver/core/log.h"

enum {
    DRIVER_VERSION = 13000,
    BELLS = 16384, /* more than there are threads, so that few wake for another's */
    MOST_RUNG = 16,
};

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
/* Shared and never freed, since one may sound after its stream has gone. */
static pthread_cond_t bells[BELLS] = {[0 ... BELLS - 1] = PTHREAD_COND_INITIALIZER};
static unsigned rung[MOST_RUNG], rung_count;
static atomic_bool initialised;
static bool forked;
static _Thread_local bool is_device_thread;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

CUresult driver_unlock(CUresult result)
{
    unsigned due[MOST_RUNG], count = rung_count;
    for (unsigned i = 0; i < count; i++)
        due[i] = rung[i];
    rung_count = 0;
    pthread_mutex_unlock(&lock);
    for (unsigned i = 0; i < count; i++)
        pthread_cond_broadcast(&bells[due[i]]);
    return result;
}

unsigned driver_new_bell(void)
{
    static unsigned given;
    return 1 + given++ % (BELLS - 1);
}

void driver_wait(unsigned bell)
{
    if (rung_count) {
        driver_unlock(CUDA_SUCCESS);
        driver_lock();
    } else {
        pthread_cond_wait(&bells[bell], &lock);
    }
}

void driver_ring(unsigned bell)
{
    if (rung_count == MOST_RUNG)
        pthread_cond_broadcast(&bells[bell]);
    else if (!rung_count || rung[rung_count - 1] != bell)
        rung[rung_count++] = bell;
}

void driver_ring_all(void)
{
    for (unsigned bell = 0; bell < BELLS; bell++)
        driver_ring(bell);
}

CUresult driver_ready(void)
{
    if (!initialised)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (is_device_thread)
        return refuse(CUDA_ERROR_NOT_PERMITTED, "a host function must not call CUDA");
    return CUDA_SUCCESS;
}

void driver_forbid_calls(void)
{
    is_device_thread = true;
}

/* The child has none of the device's threads, one of which may have held the lock. */
static void disable_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    rung_count = 0;
    initialised = false;
    forked = true;
}

CUresult driver_initialise(CUresult (*set_up)(void))
{
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (initialised)
        return CUDA_SUCCESS;
    CUresult result = set_up();
    if (result)
        return result;
    pthread_atfork(NULL, NULL, disable_in_child);
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
