#include "guest/cuda/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/address.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/addresses.h"

/* Taken before the session's lock, which the handshake gives up. */
static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;

/*
 * A child must not keep its parent's worker alive. As with NVIDIA's driver, it cannot use CUDA if
 * its parent has; after NVML alone, which frameworks use for that reason, it connects anew.
 */
static void disown_in_child(void)
{
    if (session.state == SESSION_CONNECTED) {
        close(session.channel.socket);
        close(session.channel.region.fd);
    }
    if (session.state == SESSION_CONNECTED && !session.is_initialised) {
        addresses_forget();
        session.lock = connecting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        calls_forget();
        session.state = SESSION_UNCONNECTED;
    } else if (session.state != SESSION_UNCONNECTED) {
        session.state = SESSION_FORKED;
    }
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, disown_in_child);
}

static CUresult shake_hands(const struct bus_address *bus)
{
    calls_reset();
    backpressure_listen();
    session.channel.may_spin = shortcut_is_on(SHORTCUT_SPIN);
    struct hello_request request = {
        {PROTOCOL_VERSION, PROTOCOL_VERSION}, session.disabled_shortcuts, getpid()};
    struct hello_reply hello;
    CUresult status = remote_hello(&request, &hello);
    if (status != CUDA_SUCCESS)
        return status;
    session.host.driver_version = hello.driver_version;
    session.host.image_kinds = hello.image_kinds;
    memcpy(session.host.driver_release, hello.driver_release, sizeof hello.driver_release);
    memcpy(session.host.nvml_release, hello.nvml_release, sizeof hello.nvml_release);
    status = devices_describe(min_u64(hello.device_count, MOST_DEVICES), bus);
    return status == CUDA_SUCCESS ? addresses_agree() : status;
}

static CUresult connect_locked(void)
{
    const char *server = server_from_environment();
    server = server ? server : DEFAULT_SERVER;
    snprintf(session.server, sizeof session.server, "%s", server);
    struct error error;
    struct bus_address bus;
    if (!shortcuts_parse(getenv("VGPU_DISABLE"), &session.disabled_shortcuts, &error) ||
        !grant_request(server, &session.channel, &bus, &error)) {
        report("%s", error.text);
        return CUDA_ERROR_NO_DEVICE;
    }
    CUresult status = shake_hands(&bus);
    if (status == CUDA_SUCCESS)
        return status;
    channel_close(&session.channel);
    calls_reset();
    return status == STATUS_DISCONNECTED ? CUDA_ERROR_NO_DEVICE : status;
}

CUresult connection_open(void)
{
    if (session.state == SESSION_CONNECTED)
        return CUDA_SUCCESS;
    if (session.state == SESSION_FORKED)
        return CUDA_ERROR_NOT_INITIALIZED;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);

    pthread_mutex_lock(&connecting);
    session_lock();
    CUresult status = CUDA_SUCCESS;
    if (session.state == SESSION_UNCONNECTED) {
        session.state = SESSION_CONNECTING;
        status = connect_locked();
        session.state = status == CUDA_SUCCESS ? SESSION_CONNECTED : SESSION_UNCONNECTED;
    }
    session_unlock();
    pthread_mutex_unlock(&connecting);
    return status;
}

CUresult bare_cuInit(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = connection_open();
    if (status != CUDA_SUCCESS || session.is_initialised)
        return status;
    session_lock();
    status = session.is_initialised ? CUDA_SUCCESS : devices_choose_visible();
    session.is_initialised = status == CUDA_SUCCESS;
    return leave(status);
}

CUresult bare_cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = connection_open();
    *version = status == CUDA_SUCCESS ? session.host.driver_version : 0;
    return status;
}
