/* Starting and stopping NVML, and what it knows of the whole host. */
#include <stdatomic.h>

#include "guest/nvml/entry.h"

static atomic_uint users;
static const struct host_info *_Atomic connected;

nvmlReturn_t enter_api(void)
{
    return users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

const struct host_info *host(void)
{
    return connected;
}

nvmlReturn_t give_text(char *output, unsigned length, const char *text)
{
    if (!output)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(output, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t bare_nvmlInit_v2(void)
{
    const struct host_info *info;
    if (extension()->connect(&info) != CUDA_SUCCESS)
        return NVML_ERROR_DRIVER_NOT_LOADED;
    connected = info;
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t bare_nvmlInit(void)
{
    return bare_nvmlInit_v2();
}

/* The flags allow starting with no usable GPU. A server without one does not start. */
nvmlReturn_t bare_nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return bare_nvmlInit_v2();
}

nvmlReturn_t bare_nvmlShutdown(void)
{
    unsigned count = users;
    while (count && !atomic_compare_exchange_weak(&users, &count, count - 1))
        continue;
    return count ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

const char *bare_nvmlErrorString(nvmlReturn_t status)
{
    if (status == NVML_ERROR_GPU_IS_LOST)
        return "GPU is lost";
    return status != NVML_ERROR_UNKNOWN && status_text(status) ? status_text(status)
                                                               : "Unknown Error";
}

nvmlReturn_t api_nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return give_text(version, length, host()->driver_release);
}

nvmlReturn_t api_nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    return give_text(version, length, host()->nvml_release);
}

nvmlReturn_t api_nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    if (!version)
        return NVML_ERROR_INVALID_ARGUMENT;
    *version = host()->driver_version;
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlSystemGetCudaDriverVersion(int *version)
{
    return api_nvmlSystemGetCudaDriverVersion_v2(version);
}
