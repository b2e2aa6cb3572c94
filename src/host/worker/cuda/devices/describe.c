/* What the handshake tells a guest of each device. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "generated/handlers.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/device.h"

static unsigned long read_pci_file(const int32_t *attributes, const char *name)
{
    char path[128], text[32] = "";
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.0/%s",
             attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID],
             attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID],
             attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID], name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool got = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    if (fd >= 0)
        close(fd);
    return got ? strtoul(text, NULL, 16) : 0;
}

/* A device that the host's bus does not show is taken for a 3D controller, like most compute GPUs.
 */
static uint32_t pci_class(const int32_t *attributes)
{
    unsigned long id =
        read_pci_file(attributes, "device") << 16 | read_pci_file(attributes, "vendor");
    bool is_shown = id && id == (uint32_t)attributes[CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID];
    return is_shown ? read_pci_file(attributes, "class") : 0x030200;
}

static void show_identity(const struct gpu_identity *identity, struct device_describe_reply *reply,
                          int32_t *attributes)
{
    memcpy(reply->uuid, identity->uuid, sizeof identity->uuid);
    reply->is_mig = identity->is_mig;
    attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] = (int32_t)identity->domain;
    attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = identity->bus;
    attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID] = identity->device;
}

CUresult handle_device_describe(struct call *call, const struct device_describe_request *request,
                                struct device_describe_reply *reply)
{
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetName(reply->name, sizeof reply->name, device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceTotalMem_v2(&reply->total_memory, device);
    if (status != CUDA_SUCCESS)
        return status;
    reply->total_memory =
        quota_view(device, (struct memory_view){.total = reply->total_memory}).total;
    status = device_granularity(device, &reply->granularity);
    if (status != CUDA_SUCCESS)
        return call_fail(call, status,
                         "%s has no virtual memory management, which vgpu needs. Hide it from "
                         "vgpud with CUDA_VISIBLE_DEVICES.",
                         reply->name);

    /* An attribute that is newer than the driver names a feature that it lacks. */
    static int32_t attributes[CU_DEVICE_ATTRIBUTE_MAX];
    for (int i = 1; i < CU_DEVICE_ATTRIBUTE_MAX; i++)
        if (backend.cuDeviceGetAttribute(&attributes[i], i, device) != CUDA_SUCCESS)
            attributes[i] = 0;
    struct error unknown_attributes;
    backend_take_complaint(&unknown_attributes);
    if (!attributes[CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM])
        return call_fail(
            call, CUDA_ERROR_NOT_SUPPORTED,
            "%s cannot reach pinned memory at its host address, which vgpu needs. Hide "
            "it from vgpud with CUDA_VISIBLE_DEVICES.",
            reply->name);
    reply->pci_class = pci_class(attributes);
    show_identity(&tenant.rules->identities[request->device % MOST_GPUS], reply, attributes);
    reply->attributes = (struct bytes){attributes, sizeof attributes};
    return CUDA_SUCCESS;
}
