/* Choosing, asking about and resetting devices. */
#include "guest/cudart/entry.h"

static int current_device(void)
{
    CUdevice device;
    return cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : 0;
}

cudaError_t bare_cudaGetDeviceCount(int *count)
{
    if (!count)
        return leave(cudaErrorInvalidValue);
    *count = 0;
    cudaError_t status = enter_query();
    return status == cudaSuccess ? leave(from_driver(cuDeviceGetCount(count))) : status;
}

cudaError_t query_cudaGetDevice(int *device)
{
    if (!device)
        return cudaErrorInvalidValue;
    *device = current_device();
    return cudaSuccess;
}

cudaError_t query_cudaSetDevice(int device)
{
    return from_driver(extension()->select_device(device));
}

/* A primary context always maps host memory, and the driver refuses to be asked for it. */
static CUresult set_primary_flags(int device, unsigned flags)
{
    return cuDevicePrimaryCtxSetFlags(device, flags & ~cudaDeviceMapHost);
}

/* Whether the thread's context is one that the program made with the driver. */
static bool has_own_context(void)
{
    CUcontext current = NULL, primary = NULL;
    unsigned flags;
    int active = 0;
    cuCtxGetCurrent(&current);
    cuDevicePrimaryCtxGetState(current_device(), &flags, &active);
    if (active && cuDevicePrimaryCtxRetain(&primary, current_device()) == CUDA_SUCCESS)
        cuDevicePrimaryCtxRelease(current_device());
    return !active || (primary && current != primary);
}

cudaError_t api_cudaSetDeviceFlags(unsigned flags)
{
    unsigned waiting = flags & cudaDeviceScheduleMask;
    if (flags & ~cudaDeviceMask || waiting & (waiting - 1))
        return cudaErrorInvalidValue;
    return has_own_context() ? cudaErrorIncompatibleDriverContext
                             : from_driver(set_primary_flags(current_device(), flags));
}

cudaError_t query_cudaGetDeviceFlags(unsigned *flags)
{
    if (cuCtxGetFlags(flags) == CUDA_SUCCESS)
        return cudaSuccess;
    int active;
    CUresult status = cuDevicePrimaryCtxGetState(current_device(), flags, &active);
    if (status == CUDA_SUCCESS)
        *flags |= cudaDeviceMapHost;
    return from_driver(status);
}

/* With a context of the program's own, neither that nor the primary one is the runtime's to end. */
cudaError_t query_cudaDeviceReset(void)
{
    unsigned version;
    if (cuCtxGetApiVersion(NULL, &version) == CUDA_SUCCESS && has_own_context())
        return cudaSuccess;
    return from_driver(cuDevicePrimaryCtxReset(current_device()));
}

cudaError_t api_cudaDeviceSynchronize(void)
{
    return from_driver(cuCtxSynchronize());
}

cudaError_t query_cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return from_driver(cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t query_cudaDeviceGetPCIBusId(char *text, int length, int device)
{
    return from_driver(cuDeviceGetPCIBusId(text, length, device));
}

cudaError_t api_cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return from_driver(cuCtxGetStreamPriorityRange(least, greatest));
}

cudaError_t query_cudaDeviceCanAccessPeer(int *can_access, int device, int peer)
{
    return from_driver(cuDeviceCanAccessPeer(can_access, device, peer));
}

/* No context may reach another's memory, so the current one can stand for the peer's. */
static cudaError_t find_peer(int peer, CUcontext *context)
{
    CUdevice device;
    if (has_own_context())
        return cudaErrorIncompatibleDriverContext;
    return cuDeviceGet(&device, peer) == CUDA_SUCCESS ? from_driver(cuCtxGetCurrent(context))
                                                      : cudaErrorInvalidDevice;
}

cudaError_t api_cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    cudaError_t status = find_peer(peer, &context);
    return status == cudaSuccess ? from_driver(cuCtxEnablePeerAccess(context, flags)) : status;
}

cudaError_t api_cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    cudaError_t status = find_peer(peer, &context);
    return status == cudaSuccess ? from_driver(cuCtxDisablePeerAccess(context)) : status;
}

/* With no driver to be had, the version is 0 and the call succeeds. */
cudaError_t bare_cudaDriverGetVersion(int *version)
{
    if (!version)
        return leave(cudaErrorInvalidValue);
    const struct host_info *host;
    *version = extension()->connect(&host) == CUDA_SUCCESS ? host->driver_version : 0;
    return cudaSuccess;
}

cudaError_t bare_cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return leave(cudaErrorInvalidValue);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t query_cudaDeviceGetByPCIBusId(int *device, const char *text)
{
    return from_driver(cuDeviceGetByPCIBusId(device, text));
}

cudaError_t query_cudaDeviceGetP2PAttribute(int *value, enum cudaDeviceP2PAttr attribute,
                                            int device, int peer)
{
    return from_driver(
        cuDeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, device, peer));
}

cudaError_t api_cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    return from_driver(cuCtxGetLimit(value, (CUlimit)limit));
}

cudaError_t api_cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    return from_driver(cuCtxSetLimit((CUlimit)limit, value));
}

cudaError_t api_cudaDeviceGetCacheConfig(enum cudaFuncCache *config)
{
    return from_driver(cuCtxGetCacheConfig((CUfunc_cache *)config));
}

cudaError_t api_cudaDeviceSetCacheConfig(enum cudaFuncCache config)
{
    return from_driver(cuCtxSetCacheConfig((CUfunc_cache)config));
}

cudaError_t query_cudaInitDevice(int device, unsigned device_flags, unsigned flags)
{
    CUcontext previous = NULL;
    CUresult status = flags & cudaInitDeviceFlagsAreValid ? set_primary_flags(device, device_flags)
                                                          : CUDA_SUCCESS;
    cuCtxGetCurrent(&previous);
    if (status == CUDA_SUCCESS)
        status = extension()->select_device(device);
    if (status != CUDA_SUCCESS)
        return from_driver(status);
    return from_driver(previous ? cuCtxSetCurrent(previous) : cuCtxPopCurrent(NULL));
}

cudaError_t query_cudaGetDriverEntryPointByVersion(const char *name, void **function,
                                                   unsigned version, unsigned long long flags,
                                                   enum cudaDriverEntryPointQueryResult *result,
                                                   cudaStream_t default_stream)
{
    if (flags == cudaEnableDefault && default_stream == STREAM_PER_THREAD)
        flags = cudaEnablePerThreadDefaultStream;
    return from_driver(cuGetProcAddress(name, function, (int)version, flags,
                                        (CUdriverProcAddressQueryResult *)result));
}

cudaError_t query_cudaGetDriverEntryPoint(const char *name, void **function,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *result,
                                          cudaStream_t default_stream)
{
    return query_cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, result,
                                                  default_stream);
}

/* The driver has none of NVIDIA's tables, and tells the user what has asked for one. */
cudaError_t query_cudaGetExportTable(const void **table, const cudaUUID_t *id)
{
    return from_driver(cuGetExportTable(table, id));
}
