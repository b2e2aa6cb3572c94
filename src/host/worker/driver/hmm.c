#include "host/worker/driver/hmm.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "host/sandbox/sandbox.h"
#include "host/worker/driver/backend.h"

/* From uvm_linux_ioctl.h and uvm_types.h, in NVIDIA's open kernel modules. */
#define UVM_INITIALIZE 0x30000001
#define UVM_INIT_FLAGS_DISABLE_HMM 1

struct uvm_initialize {
    uint64_t flags;
    uint32_t status;
};

/*
 * CUDA has no call for this, so the worker exports its own ioctl, to which the driver binds.
 */
__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == UVM_INITIALIZE && argument && sandbox_is_behind(LAYER_HMM))
        ((struct uvm_initialize *)argument)->flags |= UVM_INIT_FLAGS_DISABLE_HMM;

    static __typeof__(ioctl) *_Atomic next;
    if (!next)
        next = (__typeof__(ioctl) *)dlsym(RTLD_NEXT, "ioctl");
    return next(fd, request, argument);
}

/* The flag does nothing where the hardware shares the processor's page tables. */
static const char *further_setting(CUdevice device)
{
    int has_ats = 0;
    backend.cuDeviceGetAttribute(
        &has_ats, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, device);
    return has_ats ? " and uvm_ats_mode=0" : "";
}

static bool unknown(CUresult status, struct error *error)
{
    return fail(error,
                "the host's driver does not say whether kernels can reach pageable memory (%s). "
                "Check nvidia-smi there.",
                backend_error_name(status));
}

static bool check_device(int ordinal, struct error *error)
{
    CUdevice device;
    int reaches = 0;
    CUresult status = backend.cuDeviceGet(&device, ordinal);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetAttribute(&reaches, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                              device);
    if (status != CUDA_SUCCESS)
        return unknown(status, error);
    return !reaches ||
           fail(error,
                "kernels on GPU %d can reach pageable memory, so a guest could rewrite its worker "
                "and escape its limits. Load the host's module nvidia-uvm with "
                "uvm_disable_hmm=1%s, or, if every guest is trusted, start vgpud with "
                "--sandbox-without hmm.",
                ordinal, further_setting(device));
}

bool hmm_check(struct error *error)
{
    if (!sandbox_is_behind(LAYER_HMM))
        return true;
    int count;
    CUresult status = backend.cuDeviceGetCount(&count);
    if (status != CUDA_SUCCESS)
        return unknown(status, error);
    for (int i = 0; i < count; i++)
        if (!check_device(i, error))
            return false;
    return true;
}
