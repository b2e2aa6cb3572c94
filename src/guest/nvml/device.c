/* NVML's devices. A handle is the address of the device's description. */
#include <stdio.h>
#include <strings.h>

#include "base/uuid.h"
#include "guest/bus_id.h"
#include "guest/nvml/entry.h"

const struct device_info *device_find(nvmlDevice_t handle, const void *output)
{
    for (unsigned i = 0; output && i < host()->device_count; i++)
        if ((void *)handle == &host()->devices[i])
            return &host()->devices[i];
    return NULL;
}

nvmlReturn_t api_nvmlDeviceGetCount_v2(unsigned *count)
{
    if (!count)
        return NVML_ERROR_INVALID_ARGUMENT;
    *count = host()->device_count;
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *handle)
{
    if (!handle || index >= host()->device_count)
        return NVML_ERROR_INVALID_ARGUMENT;
    *handle = (nvmlDevice_t)&host()->devices[index];
    return NVML_SUCCESS;
}

/* Programs such as Ollama put "GPU-" before any UUID that CUDA gives them. */
static bool is_named(const struct device_info *device, const char *wanted)
{
    char own[UUID_TEXT_SIZE], as_whole[UUID_TEXT_SIZE];
    uuid_format(device->uuid, device->is_mig, own);
    uuid_format(device->uuid, false, as_whole);
    return !strcasecmp(wanted, own) || !strcasecmp(wanted, as_whole);
}

nvmlReturn_t api_nvmlDeviceGetHandleByUUID(const char *wanted, nvmlDevice_t *handle)
{
    if (!wanted || !handle)
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < host()->device_count; i++)
        if (is_named(&host()->devices[i], wanted))
            return api_nvmlDeviceGetHandleByIndex_v2(i, handle);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t api_nvmlDeviceGetIndex(nvmlDevice_t handle, unsigned *index)
{
    const struct device_info *device = device_find(handle, index);
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    *index = device->host_ordinal;
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetName(nvmlDevice_t handle, char *name, unsigned length)
{
    const struct device_info *device = device_find(handle, name);
    return device ? give_text(name, length, device->name) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t api_nvmlDeviceGetUUID(nvmlDevice_t handle, char *text, unsigned length)
{
    const struct device_info *device = device_find(handle, text);
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    char uuid[UUID_TEXT_SIZE];
    uuid_format(device->uuid, device->is_mig, uuid);
    return give_text(text, length, uuid);
}

nvmlReturn_t api_nvmlDeviceGetPciInfo_v3(nvmlDevice_t handle, nvmlPciInfo_t *pci)
{
    const struct device_info *device = device_find(handle, pci);
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    *pci = (nvmlPciInfo_t){
        .domain = device->attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID],
        .bus = device->attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID],
        .device = device->attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID],
        .pciDeviceId = device->attributes[CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID],
        .pciSubSystemId = device->attributes[CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID],
    };
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, pci->domain, pci->bus,
             pci->device);
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
             pci->domain & 0xffff, pci->bus & 0xff, pci->device & 0xff);
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetPciInfoExt(nvmlDevice_t handle, nvmlPciInfoExt_t *pci)
{
    const struct device_info *device = device_find(handle, pci);
    nvmlPciInfo_t plain;
    if (!device || api_nvmlDeviceGetPciInfo_v3(handle, &plain) != NVML_SUCCESS)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (pci->version != nvmlPciInfoExt_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *pci = (nvmlPciInfoExt_t){pci->version,
                              plain.domain,
                              plain.bus,
                              plain.device,
                              plain.pciDeviceId,
                              plain.pciSubSystemId,
                              device->pci_class >> 16,
                              device->pci_class >> 8 & 0xff,
                              ""};
    return give_text(pci->busId, sizeof pci->busId, plain.busId);
}

nvmlReturn_t api_nvmlDeviceGetCudaComputeCapability(nvmlDevice_t handle, int *major, int *minor)
{
    const struct device_info *device = device_find(handle, major);
    if (!device || !minor)
        return NVML_ERROR_INVALID_ARGUMENT;
    *major = device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR];
    *minor = device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR];
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetHandleByPciBusId_v2(const char *wanted, nvmlDevice_t *handle)
{
    struct bus_id id;
    if (!wanted || !handle || !bus_id_parse(wanted, &id))
        return NVML_ERROR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < host()->device_count; i++)
        if (bus_id_names(id, &host()->devices[i]))
            return api_nvmlDeviceGetHandleByIndex_v2(i, handle);
    return NVML_ERROR_NOT_FOUND;
}

/* Programs that look names up with dlsym get these first forms. */
nvmlReturn_t api_nvmlDeviceGetCount(unsigned *count)
{
    return api_nvmlDeviceGetCount_v2(count);
}

nvmlReturn_t api_nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *handle)
{
    return api_nvmlDeviceGetHandleByIndex_v2(index, handle);
}
