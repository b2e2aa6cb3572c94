#include "cli/doctor/device_probe.h"

#include <stdlib.h>
#include <string.h>

#include "cli/doctor/checks.h"
#include "cli/doctor/subprocess.h"
#include "cli/environment.h"
#include "guest/exec/lists.h"
#include "guest/extension.h"
#include "protocol/extension.h"

enum {
    OLDEST_DRIVER = 12040,
    THREADS = 64,
};

/* Each thread replaces its value x with 3x + 1. */
static const char kernel[] = ".version 7.0\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry step(.param .u64 values) {\n"
                             "  .reg .b32 %r<3>;\n"
                             "  .reg .b64 %a<2>;\n"
                             "  ld.param.u64 %a0, [values];\n"
                             "  cvta.to.global.u64 %a0, %a0;\n"
                             "  mov.u32 %r0, %tid.x;\n"
                             "  mul.wide.u32 %a1, %r0, 4;\n"
                             "  add.s64 %a0, %a0, %a1;\n"
                             "  ld.global.u32 %r1, [%a0];\n"
                             "  mad.lo.s32 %r2, %r1, 3, 1;\n"
                             "  st.global.u32 [%a0], %r2;\n"
                             "  ret;\n"
                             "}\n";

static char device_name[256];

bool probe_succeeds(const char *doing, CUresult status)
{
    if (status == CUDA_SUCCESS)
        return true;
    const char *name = "an unknown error";
    API(cuGetErrorName)(status, &name);
    return found(FAULT, "%s failed with %s: %s", doing, name,
                 probe_cause(status == CUDA_ERROR_OUT_OF_MEMORY
                                 ? "the GPU is full. Stop other programs, or raise the quota."
                                 : "see vgpud's log on the host."));
}

/* The loader skips a preloaded library that it cannot load, and goes on. */
static bool check_loaded(void)
{
    const char *preload = getenv("LD_PRELOAD");
    unsigned count = 0;
    for (struct entry entry = {0}; entry_next(preload, PRELOAD_SEPARATORS, &entry);) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)entry.length, entry.text);
        if (is_guest_library(entry) && !dlopen(path, RTLD_NOW))
            return found(FAULT, "%s. Build or install vgpu again, for this machine.", dlerror());
        count += is_guest_library(entry);
    }
    return found(OK, "all %u of vgpu's libraries load", count);
}

static int attribute(CUdevice_attribute which)
{
    int value = 0;
    API(cuDeviceGetAttribute)(&value, which, 0);
    return value;
}

static bool check_visible(const struct host_info *host)
{
    CUresult status = API(cuInit)(0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (status != CUDA_SUCCESS && visible)
        return found(FAULT,
                     "CUDA_VISIBLE_DEVICES=\"%s\" selects none of the host's devices (it has %u). "
                     "Unset it, or give an index or a UUID from \"vgpu smi\".",
                     visible, host->device_count);
    return probe_succeeds("cuInit", status);
}

static void note_device(const char *name)
{
    bool is_software = !strcmp(name, "vgpu software device");
    bool is_null = !strcmp(name, "vgpu null device");
    snprintf(findings->backend, sizeof findings->backend, "%s",
             is_software ? "software"
             : is_null   ? "null"
                         : "nvidia");
    if (is_software || is_null)
        found(WARNING,
              "this is no GPU, but vgpu's %s device, which %s. For a GPU, run vgpud without "
              "--backend on a host that has one.",
              findings->backend, is_null ? "computes nothing" : "runs on the CPU");
}

static bool check_driver(void)
{
    check_begin("driver");
    const struct extension *extension;
    const struct host_info *host;
    if (!probe_succeeds("finding vgpu's libcuda",
                        API(cuGetExportTable)((const void **)&extension, &EXTENSION_ID)) ||
        !probe_succeeds("the handshake", extension->connect(&host)))
        return false;
    if (host->device_count)
        note_device(host->devices[0].name);
    int major = host->driver_version / 1000, minor = host->driver_version % 1000 / 10;
    if (host->driver_version < OLDEST_DRIVER)
        return found(FAULT,
                     "the host's driver is for CUDA %d.%d, and vgpu needs 12.4 or later. Upgrade "
                     "NVIDIA's driver on the host.",
                     major, minor);
    if (!check_visible(host))
        return false;
    API(cuDeviceGetName)(device_name, sizeof device_name, 0);
    unsigned arch = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    findings->host = (struct host_facts){host->driver_version, arch, host->image_kinds};
    return found(OK, "%s, for CUDA %d.%d, with %s (compute capability %u.%u)", host->driver_release,
                 major, minor, device_name, arch / 10, arch % 10);
}

bool probe_upload(CUdeviceptr *memory, const void *values, size_t size)
{
    return probe_succeeds("allocating memory", API(cuMemAlloc)(memory, size)) &&
           probe_succeeds("a copy to the device", API(cuMemcpyHtoD)(*memory, values, size));
}

static bool run_kernel(uint32_t values[THREADS])
{
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr memory;
    size_t size = THREADS * sizeof *values;
    return probe_succeeds("creating a context", API(cuDevicePrimaryCtxRetain)(&context, 0)) &&
           probe_succeeds("using the context", API(cuCtxSetCurrent)(context)) &&
           probe_succeeds("loading PTX", API(cuModuleLoadData)(&module, kernel)) &&
           probe_succeeds("finding the kernel",
                          API(cuModuleGetFunction)(&function, module, "step")) &&
           probe_upload(&memory, values, size) &&
           probe_succeeds("the launch", API(cuLaunchKernel)(function, 1, 1, 1, THREADS, 1, 1, 0,
                                                            NULL, (void *[]){&memory}, NULL)) &&
           probe_succeeds("the kernel", API(cuMemcpyDtoH)(values, memory, size));
}

static bool check_kernel(void)
{
    check_begin("kernel");
    uint32_t values[THREADS];
    for (uint32_t i = 0; i < THREADS; i++)
        values[i] = i;
    if (!run_kernel(values))
        return false;
    for (uint32_t i = 0; i < THREADS; i++)
        if (values[i] != 3 * i + 1)
            return found(FAULT,
                         "%s accepted a kernel but gave %u for %u. If vgpud runs with \"--backend "
                         "null\", which computes nothing, start it with another backend. Otherwise "
                         "check the GPU's health on the host.",
                         device_name, values[i], 3 * i + 1);
    return found(OK, "a launch gave the right numbers");
}

bool probe_device(void)
{
    return check_loaded() && check_driver() && check_kernel() && probe_product();
}

bool check_device(void)
{
    check_begin("libraries");
    char folder[PATH_MAX];
    struct error error;
    unsigned disabled;
    if (!environment_guest_folder(folder, &error) ||
        !shortcuts_parse(getenv("VGPU_DISABLE"), &disabled, &error))
        return found(FAULT, "%s", error.text);
    if (!subprocess_probe("device", true, &error))
        return found(FAULT,
                     "%s. Take other libraries out of LD_PRELOAD, or build or install vgpu again.",
                     error.text);
    return !findings_have_fault(0);
}
