#include "guest/cudnn/library.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/util.h"
#include "forwarders.h"
#include "guest/extension.h"

static _Thread_local const char *own_reason;
static _Atomic uint64_t library_version, runtime_version, newest_device;

cudnnStatus_t dnn_refuse(cudnnStatus_t status, const char *reason)
{
    own_reason = reason;
    return status;
}

cudnnStatus_t dnn_unsupported(const char *what)
{
    extension()->report_unsupported(what);
    return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, what);
}

cudnnStatus_t dnn_descriptor_create(void *handle, uint64_t tag, size_t size)
{
    if (!handle)
        return CUDNN_STATUS_BAD_PARAM;
    void *made = descriptor_new(tag, size);
    *(void **)handle = made;
    return made ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

cudnnStatus_t dnn_descriptor_destroy(void *handle, uint64_t tag)
{
    if (handle && !descriptor_of(handle, tag))
        return CUDNN_STATUS_BAD_PARAM;
    descriptor_free(handle);
    return CUDNN_STATUS_SUCCESS;
}

/* Programs choose what to ask for by the version, so it is the host's. Without a host, it is 0. */
static cudnnStatus_t learn_versions(void)
{
    if (library_version)
        return CUDNN_STATUS_SUCCESS;
    struct dnn_versions versions;
    cudnnStatus_t status = forward_dnn_get_versions(&versions);
    if (status)
        return status;
    runtime_version = versions.runtime;
    newest_device = versions.newest_device;
    library_version = versions.library;
    return status;
}

size_t bare_cudnnGetVersion(void)
{
    return learn_versions() ? 0 : library_version;
}

size_t bare_cudnnGetCudartVersion(void)
{
    return learn_versions() ? 0 : runtime_version;
}

size_t bare_cudnnGetMaxDeviceVersion(void)
{
    return learn_versions() ? 0 : newest_device;
}

cudnnStatus_t bare_cudnnGetProperty(libraryPropertyType type, int *value)
{
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = learn_versions();
    int version = (int)library_version;
    if (!status)
        *value = (int[]){version / 10000, version / 100 % 100, version % 100}[type];
    return status;
}

void bare_cudnnGetLastErrorString(char *message, size_t size)
{
    struct dnn_error error = {0};
    if (!message || !size)
        return;
    if (!own_reason)
        forward_dnn_take_error(&error);
    error.text[sizeof error.text - 1] = '\0';
    snprintf(message, size, "%s", own_reason ? own_reason : error.text);
    own_reason = NULL;
}

cudnnStatus_t bare_cudnnDestroy(cudnnHandle_t handle)
{
    return handle ? forward_cudnnDestroy(handle) : CUDNN_STATUS_SUCCESS;
}
