#include "softgpu/driver.h"

#include <stdatomic.h>

#include "softgpu/device.h"
#include "softgpu/log.h"

enum {
    DRIVER_VERSION = 13000,
    BELLS = 64,
};

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
/* Shared and never freed, since one may sound after its stream has gone. */
static pthread_cond_t bells[BELLS];
static uint64_t rung; /* a bit for each */
static atomic_bool initialised;
static bool forked;
static _Thread_local bool is_device_thread;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

CUresult driver_unlock(CUresult result)
{
    uint64_t due = rung;
    rung = 0;
    pthread_mutex_unlock(&lock);
    for (; due; due &= due - 1)
        pthread_cond_broadcast(&bells[__builtin_ctzll(due)]);
    return result;
}

unsigned driver_new_bell(void)
{
    static unsigned given;
    return 1 + given++ % (BELLS - 1);
}

void driver_wait(unsigned bell)
{
    if (rung) {
        driver_unlock(CUDA_SUCCESS);
        driver_lock();
    } else {
        pthread_cond_wait(&bells[bell], &lock);
    }
}

void driver_ring(unsigned bell)
{
    rung |= UINT64_C(1) << bell;
}

void driver_ring_all(void)
{
    rung = UINT64_MAX;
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
    rung = 0;
    initialised = false;
    forked = true;
}

static CUresult initialise(void)
{
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (initialised)
        return CUDA_SUCCESS;
    struct error error;
    if (!devices_set_up(&error))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s", error.text);
    CUresult result = devices_choose_visible();
    if (result)
        return result;
    for (size_t i = 0; i < BELLS; i++)
        pthread_cond_init(&bells[i], NULL);
    pthread_atfork(NULL, NULL, disable_in_child);
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    return driver_unlock(initialise());
}

CUresult cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
