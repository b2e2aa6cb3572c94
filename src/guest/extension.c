#include "guest/extension.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "protocol/description.h"
#include "protocol/extension.h"

static bool never_trace(struct trace_span *span)
{
    (void)span;
    return false;
}

static CUresult refuse(void)
{
    static atomic_bool said;
    Dl_info library = {.dli_fname = "libcuda.so.1"};
    if (!atomic_exchange(&said, true)) {
        dladdr((void *)cuGetExportTable, &library);
        log_line("vgpu", "%s is not vgpu's libcuda. Start the program with \"vgpu run\".",
                 library.dli_fname);
    }
    return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
}

static void refuse_unsupported(const char *what)
{
    (void)what;
    refuse();
}

static void refuse_private_call(void)
{
    refuse();
}

static CUresult refuse_connection(const struct host_info **host)
{
    (void)host;
    return refuse();
}

static CUresult refuse_context(uint64_t *id)
{
    (void)id;
    return refuse();
}

static int32_t refuse_call(const struct forwarded *request)
{
    refuse();
    return request->library->statuses.not_started;
}

static const struct device_info *no_device(const void *handle)
{
    (void)handle;
    return NULL;
}

static CUresult refuse_address(uint64_t *address) // NOLINT(readability-non-const-parameter)
{
    (void)address;
    return refuse();
}

/* The other members are reached only after one of these has succeeded. */
static const struct extension foreign = {
    .trace_begin = never_trace,
    .report_unsupported = refuse_unsupported,
    .report_private_call = refuse_private_call,
    .fault = refuse,
    .connect = refuse_connection,
    .need_context = refuse_context,
    .forward = refuse_call,
    .recall = refuse_call,
    .find_on_device = refuse_address,
    .device_of = no_device,
};

const struct extension *extension(void)
{
    static const struct extension *_Atomic found;
    if (!found) {
        const void *table;
        found = cuGetExportTable(&table, &EXTENSION_ID) == CUDA_SUCCESS ? table : &foreign;
    }
    return found;
}
