#include "guest/core/entry.h"

#include "guest/core/call.h"

static _Thread_local bool is_forbidden;

void entry_forbid_this_thread(void)
{
    is_forbidden = true;
}

CUresult enter_session(void)
{
    if (session.state != SESSION_CONNECTED)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (is_forbidden)
        return CUDA_ERROR_NOT_PERMITTED;
    session_lock();
    return CUDA_SUCCESS;
}

CUresult enter_query(void)
{
    return session.is_initialised ? enter_session() : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult enter_api(void)
{
    CUresult status = enter_query();
    if (status != CUDA_SUCCESS)
        return status;
    status = calls_fault();
    return status == CUDA_SUCCESS ? status : leave(status);
}
