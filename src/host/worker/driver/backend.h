/*
 * The one table through which the worker calls a driver and NVML, filled by dlopen.
 * Nothing above it knows which backend it has. The libraries stay loaded until the process ends.
 */
#pragma once

#include <cuda.h>
#include <nvml.h>

#include "base/error.h"

/* The header names a later version, which drivers before 12.8 lack. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid_v2) \
    X(cuDeviceTotalMem_v2) X(cuDeviceGetAttribute) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) X(cuCtxSetCurrent) \
    X(cuDevicePrimaryCtxReset_v2) \
    X(cuCtxGetStreamPriorityRange) X(cuCtxGetLimit) X(cuCtxSetLimit) \
    X(cuMemGetInfo_v2) X(cuMemGetAllocationGranularity) X(cuMemAddressReserve) \
    X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) X(cuMemUnmap) \
    X(cuMemSetAccess) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemHostRegister_v2) \
    X(cuMemHostUnregister) X(cuMemHostGetDevicePointer_v2) \
    X(cuMemcpyHtoDAsync_v2) X(cuMemcpyAsync) X(cuMemcpy2DAsync_v2) \
    X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) \
    X(cuMemsetD2D8Async) X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) \
    X(cuStreamCreateWithPriority) X(cuStreamDestroy_v2) X(cuStreamQuery) X(cuStreamWaitEvent) \
    X(cuStreamBeginCapture_v2) X(cuStreamEndCapture) X(cuStreamIsCapturing) \
    X(cuStreamSynchronize) X(cuStreamBatchMemOp_v2) \
    X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventRecord) X(cuEventQuery) \
    X(cuEventSynchronize) X(cuEventElapsedTime) X(cuLaunchHostFunc) \
    X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal_v2) \
    X(cuFuncGetParamInfo) X(cuFuncGetAttribute) X(cuFuncSetAttribute) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) \
    X(cuLaunchKernel) X(cuLaunchCooperativeKernel) \
    X(cuGraphInstantiateWithFlags) X(cuGraphExecUpdate_v2) X(cuGraphLaunch) X(cuGraphDestroy) \
    X(cuGraphExecDestroy) X(cuGraphGetNodes) X(cuGraphNodeGetType) \
    X(cuGraphKernelNodeGetAttribute) X(cuGraphClone) X(cuGraphNodeGetDependencies_v2) \
    X(cuGraphAddDependencies_v2) X(cuGraphRemoveDependencies_v2) X(cuGraphAddBatchMemOpNode) \
    X(cuGraphMemcpyNodeGetParams) X(cuGraphMemcpyNodeSetParams)

#define NVML_FUNCTIONS(X) \
    X(nvmlInit_v2) X(nvmlSystemGetDriverVersion) X(nvmlDeviceGetHandleByUUID) \
    X(nvmlSystemGetNVMLVersion) X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetUtilizationRates) \
    X(nvmlDeviceGetTemperature) X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetEnforcedPowerLimit) \
    X(nvmlDeviceGetFanSpeed) X(nvmlDeviceGetComputeRunningProcesses_v3) \
    X(nvmlDeviceGetMinorNumber) X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle) \
    X(nvmlDeviceGetGpuInstanceId) X(nvmlDeviceGetComputeInstanceId) X(nvmlDeviceGetBrand)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): declares a member */
#define BACKEND_MEMBER(name) __typeof__(name) *name;

struct backend {
    DRIVER_FUNCTIONS(BACKEND_MEMBER)
    NVML_FUNCTIONS(BACKEND_MEMBER)
    unsigned image_kinds; /* a set of image_kind */
    bool runs_kernels;
};

extern struct backend backend;

/* Before the sandbox, which may hide vgpu's own files: opens the backend if it is one of those. */
void backend_keep_open(const char *name);

/* Loads and starts the driver and NVML of "nvidia", "software" or "null", unless it has. */
bool backend_load(const char *name, struct error *error);

/* Only NVML. */
bool backend_load_nvml(const char *name, struct error *error);

/* The first of these that the host has, or the backend's own stand-in for them. From any thread. */
void *backend_open_library(const char *const *sonames, struct error *error);

/* Moves out the driver's latest complaint, if it has made one since the last call. */
bool backend_take_complaint(struct error *complaint);

/*
 * The same for this thread, if the libraries are vgpu's own, which say there what they lack.
 * NVIDIA's leave only what the driver has refused them, as they try one way after another.
 */
bool backend_take_refusal(struct error *refusal);

const char *backend_error_name(CUresult status);
