#include <cublas_v2.h>

#include "fixture.h"
#include "sample_ptx.h"

static void work_is_accepted_and_done_at_once_on_no_thread(void **state)
{
    (void)state;
    const float one = 1;
    float *pinned;
    cublasHandle_t blas;
    CUgraph graph;
    CUgraphExec executable;
    CUfunction add = load_kernel(sample_ptx, "add", NULL);
    assert_ok(cuMemHostAlloc((void **)&pinned, 4, 0));
    *pinned = 7;
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_ok(launch_add(add, pinned, 1, 1, 1, stream));
    assert_ok(cuStreamEndCapture(stream, &graph));
    assert_ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_ok(cublasCreate(&blas));

    assert_ok(launch_add(add, pinned, 1, 1, 1, NULL));
    assert_ok(cuGraphLaunch(executable, NULL));
    assert_ok(cuMemsetD8Async(address_of(pinned), 0, 4, NULL));
    assert_ok(cuMemcpyDtoHAsync(pinned, address_of(word), 4, NULL));
    assert_ok(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, pinned, CUDA_R_32F, 1,
                           pinned, CUDA_R_32F, 1, &one, pinned, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
    assert_ok(cuEventRecord(event, NULL));
    assert_ok(cuEventQuery(event));
    assert_true(*pinned == 7);
    assert_int_equal(count_threads(), 1);
    assert_ok(cublasDestroy(blas));
}

static void it_has_its_own_name_and_real_checks(void **state)
{
    (void)state;
    char name[32];
    size_t offset, size;
    CUfunction add = load_kernel(sample_ptx, "add", NULL);
    assert_ok(cuDeviceGetName(name, sizeof name, 0));
    assert_string_equal(name, "vgpu null device");
    assert_ok(cuFuncGetParamInfo(add, 2, &offset, &size));
    assert_int_equal(offset, 16);
    assert_int_equal(launch_add(add, word, 1, 1, 1025, NULL), CUDA_ERROR_INVALID_VALUE);
}

static void host_functions_still_run_and_may_block(void **state)
{
    (void)state;
    static atomic_int calls;
    CUgraph graph;
    CUgraphExec executable;
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert_ok(cuLaunchHostFunc(stream, count_call, &calls));
    assert_ok(cuStreamEndCapture(stream, &graph));
    assert_ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuGraphLaunch(executable, stream));
    assert_ok(cuEventRecord(event, stream));
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    gate_open(&gate);
    assert_ok(cuEventSynchronize(event));
    assert_int_equal(calls, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(work_is_accepted_and_done_at_once_on_no_thread),
        DEVICE_TEST(it_has_its_own_name_and_real_checks),
        DEVICE_TEST(host_functions_still_run_and_may_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
