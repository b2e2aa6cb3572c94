/* Makes a guest's handle, with which all of its use of the library starts. */
#include "host/worker/core/session.h"
#include "host/worker/cusparse/copy_guard.h"
#include "host/worker/cusparse/work.h"
#include "host/worker/libraries/jobs.h"

cusparseStatus_t sparse_handle_create(cusparseHandle_t *handle)
{
    /* The other backends' own cuSPARSE makes no copies. */
    if (strcmp(session.backend_name, "nvidia") != 0)
        return HOST(Create, handle);
    copy_guard_install((const void *)host_cusparse.cusparseCreate);
    cusparseStatus_t status = HOST(Create, handle);
    if (status || copy_guard_is_in_use())
        return status;
    HOST(Destroy, *handle);
    call_fail(library_job_call(), CUDA_ERROR_NOT_SUPPORTED,
              "cannot check the copies that the host's cuSPARSE makes. Install the one from CUDA "
              "12.9 or 13.0 there.");
    return CUSPARSE_STATUS_NOT_SUPPORTED;
}
