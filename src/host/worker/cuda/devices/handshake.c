/* A session's first messages: the versions, and the addresses that both sides set aside. */
#include <sys/mman.h>

#include "base/switches.h"
#include "generated/handlers.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/driver/backend.h"
#include "host/worker/driver/hmm.h"

CUresult handle_hello(struct call *call, const struct hello_request *request,
                      struct hello_reply *reply)
{
    if (session.greeted)
        return CUDA_ERROR_ILLEGAL_STATE;
    uint32_t version = request->version[0];
    if (version != PROTOCOL_VERSION)
        return call_fail(call, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                         "the guest speaks protocol %u and the host %d. Upgrade vgpu on the %s.",
                         version, PROTOCOL_VERSION, version < PROTOCOL_VERSION ? "guest" : "host");
    if (!backend_load(session.backend_name, &call->explanation) || !hmm_check(&call->explanation))
        return CUDA_ERROR_NO_DEVICE;

    int count = 0;
    CUresult status = backend.cuDeviceGetCount(&count);
    if (status == CUDA_SUCCESS)
        status = backend.cuDriverGetVersion(&reply->driver_version);
    if (status != CUDA_SUCCESS)
        return status;
    backend.nvmlSystemGetDriverVersion(reply->driver_release, sizeof reply->driver_release);
    backend.nvmlSystemGetNVMLVersion(reply->nvml_release, sizeof reply->nvml_release);
    tenant.entry->guest_pid = request->pid;
    session.greeted = true;
    session.device_count = reply->device_count = min_u64(count, MOST_DEVICES);
    session.channel.may_spin = !(request->disabled_shortcuts & SHORTCUT_SPIN);
    reply->image_kinds = backend.image_kinds;
    return CUDA_SUCCESS;
}

CUresult handle_claim_addresses(struct call *call, const struct claim_addresses_request *request,
                                struct claim_addresses_reply *reply)
{
    (void)call;
    /* The guest tries again if it cannot use the answer, but only before it has used any. */
    if (session.has_had_context || window_next(0))
        return CUDA_ERROR_ILLEGAL_STATE;
    if (session.arena)
        munmap((void *)session.arena, channel_arena_size(&session.channel));
    session.arena = 0;
    if (!window_keep_empty(private_pins_start(request->arena, request->window), request->window))
        return CUDA_ERROR_ALREADY_MAPPED;
    bool is_mapped = channel_map_arena(&session.channel, request->arena, PROT_READ | PROT_WRITE);
    session.arena = is_mapped ? request->arena : 0;
    return session.arena ? window_claim(request->window, request->window_size, &reply->window)
                         : CUDA_ERROR_ALREADY_MAPPED;
}

CUresult handle_ping(struct call *call, const struct ping_request *request)
{
    (void)call, (void)request;
    return CUDA_SUCCESS;
}
