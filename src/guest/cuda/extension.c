/* The table through which vgpu's other libraries reach this one. */
#include "generated/remote.h"
#include "guest/core/foreign_code.h"
#include "guest/core/report.h"
#include "guest/core/trace.h"
#include "guest/cuda/connection.h"
#include "guest/cuda/contexts/primary_context.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/libraries/forward.h"
#include "guest/cuda/modules/function.h"
#include "guest/cuda/modules/module.h"
#include "guest/cuda/private_tables.h"

static CUresult connect_to_host(const struct host_info **host)
{
    *host = &session.host;
    return connection_open();
}

/* NVML needs no cuInit, and goes on working in a forked child. */
static CUresult enter_monitor(void)
{
    CUresult status = connection_open();
    return status == CUDA_SUCCESS ? enter_session() : status;
}

static CUresult device_memory(uint32_t host_ordinal, struct device_memory_reply *memory)
{
    CUresult status = enter_monitor();
    if (status != CUDA_SUCCESS)
        return status;
    return leave(remote_device_memory(&(struct device_memory_request){host_ordinal}, memory));
}

static CUresult device_metric(uint32_t host_ordinal, enum device_metric metric, unsigned *value)
{
    CUresult status = enter_monitor();
    if (status != CUDA_SUCCESS)
        return status;
    struct device_metric_reply reply;
    status = remote_device_metric(&(struct device_metric_request){host_ordinal, metric}, &reply);
    if (status == CUDA_SUCCESS)
        *value = reply.value;
    return leave(status);
}

static CUresult device_processes(uint32_t host_ordinal, struct device_processes_reply *processes)
{
    CUresult status = enter_monitor();
    if (status != CUDA_SUCCESS)
        return status;
    return leave(
        remote_device_processes(&(struct device_processes_request){host_ordinal}, processes));
}

static CUresult discard_module(CUmodule module)
{
    CUresult status = enter_api();
    return status == CUDA_SUCCESS ? leave(module_discard(module)) : status;
}

static CUresult inherit_setting(CUfunction function, unsigned setting, int value)
{
    CUresult status = enter_api();
    return status == CUDA_SUCCESS ? leave(function_inherit(function, setting, value)) : status;
}

static CUresult inherited_settings(CUfunction handle, int values[FUNCTION_SETTING_COUNT])
{
    CUresult status = enter_api();
    if (status != CUDA_SUCCESS)
        return status;
    const struct function *function = object_find(handle, HANDLE_FUNCTION);
    if (function)
        memcpy(values, function->inherited, sizeof function->inherited);
    return leave(function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

static const struct extension table = {
    .trace_begin = trace_begin,
    .trace_end = trace_end,
    .report_unsupported = foreign_report_call,
    .report_private_call = foreign_report_private_call,
    .shortcut_is_on = shortcut_is_on,
    .fault = calls_fault,
    .connect = connect_to_host,
    .device_memory = device_memory,
    .device_metric = device_metric,
    .device_processes = device_processes,
    .select_device = primary_select_device,
    .need_context = primary_need_context,
    .discard_module = discard_module,
    .inherit_setting = inherit_setting,
    .inherited_settings = inherited_settings,
    .forward = library_forward,
    .recall = library_recall,
    .find_on_device = library_find_on_device,
    .device_of = library_object_device,
};

const struct extension *extension(void)
{
    return &table;
}

CUresult bare_cuGetExportTable(const void **exported, const CUuuid *id)
{
    if (!exported || !id)
        return CUDA_ERROR_INVALID_VALUE;
    *exported = is_extension_id(id) ? &table : NULL;
    if (*exported)
        return CUDA_SUCCESS;
    return private_table_refuse(id);
}
