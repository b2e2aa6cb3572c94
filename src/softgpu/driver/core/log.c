#include "softgpu/driver/core/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUlogsCallbackEntry_st {
    CUlogsCallbackHandle next;
    CUlogsCallback callback;
    void *data;
};

static pthread_mutex_t listeners_lock = PTHREAD_MUTEX_INITIALIZER;
static CUlogsCallbackHandle listeners;

void log_failure(const struct error *error)
{
    struct error line = *error;
    pthread_mutex_lock(&listeners_lock);
    for (CUlogsCallbackHandle listener = listeners; listener; listener = listener->next)
        listener->callback(listener->data, CU_LOG_LEVEL_ERROR, line.text, strlen(line.text));
    pthread_mutex_unlock(&listeners_lock);
}

CUresult refuse(CUresult result, const char *format, ...)
{
    struct error error;
    va_list args;
    va_start(args, format);
    vsnprintf(error.text, sizeof error.text, format, args);
    va_end(args);
    log_failure(&error);
    return result;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle)
{
    if (!callback)
        return CUDA_ERROR_INVALID_VALUE;
    CUlogsCallbackHandle listener = malloc(sizeof *listener);
    if (!listener)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_lock(&listeners_lock);
    *listener = (struct CUlogsCallbackEntry_st){listeners, callback, data};
    listeners = listener;
    pthread_mutex_unlock(&listeners_lock);
    if (handle)
        *handle = listener;
    return CUDA_SUCCESS;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle)
{
    pthread_mutex_lock(&listeners_lock);
    CUlogsCallbackHandle *link = &listeners;
    while (*link && *link != handle)
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found) {
        *link = handle->next;
        free(handle);
    }
    pthread_mutex_unlock(&listeners_lock);
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult result, const char **name)
{
    static const struct {
        CUresult result;
        const char *name;
    } names[] = {
#include "result_names.inc"
    };
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    *name = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !*name; i++)
        if (names[i].result == result)
            *name = names[i].name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
