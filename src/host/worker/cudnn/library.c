#include "host/worker/cudnn/library.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

#include "generated/api/cudnn/host.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dnn_error latest;

cudnnStatus_t dnn_get_versions(struct dnn_versions *versions)
{
    *versions =
        (struct dnn_versions){host_cudnn.cudnnGetVersion(), host_cudnn.cudnnGetCudartVersion(),
                              host_cudnn.cudnnGetMaxDeviceVersion()};
    return CUDNN_STATUS_SUCCESS;
}

static void hide_addresses(char *text)
{
    while ((text = strstr(text, "0x")))
        for (text += 2; isxdigit((unsigned char)*text); text++)
            *text = '?';
}

cudnnStatus_t dnn_noted(cudnnStatus_t status)
{
    if (!status || !host_cudnn.cudnnGetLastErrorString)
        return status;
    char text[sizeof latest.text] = "";
    host_cudnn.cudnnGetLastErrorString(text, sizeof text - 1);
    hide_addresses(text);
    pthread_mutex_lock(&lock);
    latest = (struct dnn_error){0};
    memcpy(latest.text, text, strlen(text));
    pthread_mutex_unlock(&lock);
    return status;
}

cudnnStatus_t dnn_take_error(struct dnn_error *error)
{
    pthread_mutex_lock(&lock);
    *error = latest;
    latest = (struct dnn_error){0};
    pthread_mutex_unlock(&lock);
    return CUDNN_STATUS_SUCCESS;
}
