/* Multiplies two matrices, since a host can have a working driver and no cuBLAS that suits it. */
#include <cublas_v2.h>

#include "cli/doctor/device_probe.h"
#include "cli/doctor/findings.h"
#include "cli/doctor/subprocess.h"

bool probe_product(void)
{
    check_begin("cublas");
    cublasHandle_t handle;
    if (API(cublasCreate)(&handle) != CUBLAS_STATUS_SUCCESS)
        return found(FAULT, "cuBLAS does not start on the host: %s",
                     probe_cause("see vgpud's log there."));
    /* A 2x2 matrix, then room for its square. */
    float values[8] = {1, 2, 3, 4}, one = 1, zero = 0;
    CUdeviceptr memory;
    if (!probe_upload(&memory, values, sizeof values))
        return false;
    float *matrix = (float *)memory;
    cublasStatus_t status = API(cublasSgemm)(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one,
                                             matrix, 2, matrix, 2, &zero, matrix + 4, 2);
    if (!probe_succeeds("a matrix product", API(cuMemcpyDtoH)(values, memory, sizeof values)))
        return false;
    if (status != CUBLAS_STATUS_SUCCESS || values[4] != 7 || values[5] != 10 || values[6] != 15 ||
        values[7] != 22)
        return found(FAULT, "a matrix product came out wrong: %s",
                     probe_cause("install a cuBLAS that suits the host's driver and GPU."));
    int version = 0;
    API(cublasGetVersion)(handle, &version);
    return found(OK, "version %d.%d gave the right numbers", version / 10000,
                 version % 10000 / 100);
}
