#include "guest/cuda/contexts/device.h"

#include <stdlib.h>

#include "base/visible.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/core/session.h"
#include "guest/cuda/pinned/arena.h"

static uint32_t visible[MOST_DEVICES];
static int visible_count;

/* Features that the host's device may have, but whose calls vgpu does not carry. */
static const CUdevice_attribute withheld[] = {
    CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
    CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
    CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_INTEGRATED,
    CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
    CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
    CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
    CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
    CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
    CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK,
};

static void show_as_guest_sees(struct device_info *device, const struct bus_address *bus)
{
    int32_t *attributes = device->attributes;
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        attributes[withheld[i]] = 0;
    attributes[CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] &= arena_can_be_shared();
    /* These are done in the guest, whatever the host can do. */
    attributes[CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = arena_can_be_shared();
    attributes[CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = arena_can_be_shared();
    attributes[CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1;
    attributes[CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1;
    attributes[CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED] = 1;
    if (bus->known) {
        /* One PCI device carries them all, and programs tell GPUs apart by address. */
        attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] = bus->domain + device->host_ordinal;
        attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = bus->bus;
        attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID] = bus->device;
    }
}

CUresult devices_describe(unsigned count, const struct bus_address *bus)
{
    static struct device_info devices[MOST_DEVICES];
    for (unsigned i = 0; i < count; i++) {
        /* A newer host knows more attributes than we do, and an older one fewer. */
        int32_t attributes[1024] = {0};
        struct device_describe_reply reply = {.attributes = {attributes, sizeof attributes}};
        CUresult status = remote_device_describe(&(struct device_describe_request){i}, &reply);
        if (status != CUDA_SUCCESS)
            return status;
        struct device_info *device = &devices[i];
        device->host_ordinal = i;
        device->total_memory = reply.total_memory;
        device->is_mig = reply.is_mig;
        device->pci_class = reply.pci_class;
        device->granularity = reply.granularity;
        memcpy(device->name, reply.name, sizeof device->name);
        memcpy(device->uuid, reply.uuid, sizeof device->uuid);
        memcpy(device->attributes, attributes, sizeof device->attributes);
        show_as_guest_sees(device, bus);
    }
    session.host.devices = devices;
    session.host.device_count = count;
    return CUDA_SUCCESS;
}

CUresult devices_choose_visible(void)
{
    const char *setting = getenv("CUDA_VISIBLE_DEVICES");
    const uint8_t *uuids[MOST_DEVICES];
    for (unsigned i = 0; i < session.host.device_count; i++)
        uuids[i] = session.host.devices[i].uuid;
    visible_count = visible_devices(setting, uuids, session.host.device_count, visible);
    if (visible_count > 0)
        return CUDA_SUCCESS;
    /* An empty value or -1 is how users ask for no GPU. */
    if (setting && *setting && *setting != '-')
        report("CUDA_VISIBLE_DEVICES=%.200s %s. Unset it, or give indexes below %u or UUIDs.",
               setting, visible_count ? "names a GPU twice" : "names none of the server's GPUs",
               session.host.device_count);
    return visible_count ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_NO_DEVICE;
}

const struct device_info *device_find(CUdevice ordinal)
{
    return ordinal >= 0 && ordinal < visible_count ? &session.host.devices[visible[ordinal]] : NULL;
}

int devices_visible(void)
{
    return visible_count;
}
