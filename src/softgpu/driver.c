#include "softgpu/driver.h"

#include <stdatomic.h>

#include "softgpu/device.h"
#include "softgpu/log.h"

enum {
    DRIVER_VERSION = 13000
};

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static bool has_progressed;
static atomic_bool initialised;
static bool forked;
static _Thread_local bool is_device_thread;

void driver_lock(void)
{
    pthread_mutex_lock(&lock);
}

CUresult driver_unlock(CUresult result)
{
    bool announce = has_progressed;
    has_progressed = false;
    pthread_mutex_unlock(&lock);
    if (announce)
        pthread_cond_broadcast(&progress);
    return result;
}

void driver_wait(pthread_cond_t *condition)
{
    if (has_progressed) {
        driver_unlock(CUDA_SUCCESS);
        driver_lock();
    } else {
        pthread_cond_wait(condition, &lock);
    }
}

void driver_await_progress(void)
{
    driver_wait(&progress);
}

void driver_note_progress(void)
{
    has_progressed = true;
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
    initialised = has_progressed = false;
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
