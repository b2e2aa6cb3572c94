#include "guest/cuda/modules/launch_attributes.h"

#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/streams/event.h"

static CUresult valid_if(bool condition)
{
    return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult unsupported(const char *what)
{
    report_unsupported(what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Libraries ask for clusters of one block when they want none. */
static CUresult check_cluster(unsigned x, unsigned y, unsigned z)
{
    if (x == y && y == z && x <= 1)
        return CUDA_SUCCESS;
    return x && y && z ? unsupported("a launch in clusters") : CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

static CUresult check_window(const CUaccessPolicyWindow *window, const int32_t *limits)
{
    return valid_if(window->hitRatio >= 0 && window->hitRatio <= 1 &&
                    window->missProp != CU_ACCESS_PROPERTY_PERSISTING &&
                    window->num_bytes <=
                        (size_t)limits[CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE]);
}

static CUresult check_domains(CUlaunchMemSyncDomainMap map, const int32_t *limits)
{
    return valid_if(max_u64(map.default_, map.remote) <
                    max_u64(limits[CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT], 2));
}

/* All but the first only permit or suggest: a plain launch gives the same results. */
static CUresult check(const CUlaunchAttribute *attribute, const int32_t *limits, bool *cooperative)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        *cooperative = value->cooperative != 0;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        return check_window(&value->accessPolicyWindow, limits);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return valid_if(value->memSyncDomain <= CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        return check_domains(value->memSyncDomainMap, limits);
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return valid_if(value->sharedMemCarveout <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        return valid_if(value->nvlinkUtilCentricScheduling <= 1);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        return valid_if(value->clusterSchedulingPolicyPreference <=
                        CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return check_cluster(value->clusterDim.x, value->clusterDim.y, value->clusterDim.z);
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return check_cluster(value->preferredClusterDim.x, value->preferredClusterDim.y,
                             value->preferredClusterDim.z);
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
        return event_check_for_launch(value->programmaticEvent.event,
                                      value->programmaticEvent.flags);
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        return event_check_for_launch(value->launchCompletionEvent.event,
                                      value->launchCompletionEvent.flags);
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return unsupported("a kernel node that the device can update");
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult launch_attributes_check(const CUlaunchConfig *config, const struct device_info *device,
                                 bool *cooperative)
{
    CUresult status = valid_if(config->attrs || !config->numAttrs);
    for (unsigned i = 0; i < config->numAttrs && status == CUDA_SUCCESS; i++)
        status = check(&config->attrs[i], device->attributes, cooperative);
    return status;
}

CUresult launch_attributes_record_events(const CUlaunchConfig *config, CUstream stream)
{
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; i < config->numAttrs && status == CUDA_SUCCESS; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            status = api_cuEventRecord(attribute->value.programmaticEvent.event, stream);
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            status = api_cuEventRecord(attribute->value.launchCompletionEvent.event, stream);
    }
    return status;
}

CUresult launch_attribute_default(CUlaunchAttributeID id, CUlaunchAttributeValue *value)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        value->memSyncDomainMap = (CUlaunchMemSyncDomainMap){.default_ = 0, .remote = 1};
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        memset(value, 0, sizeof *value);
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
