/* Faults that end a process's use of the device. Each has a child, and the parent never starts
 * CUDA. */
#include <signal.h>

#include "fixture.h"

/* Returns 0, or the number of the first step that goes wrong. */
static int expect_sticky(cudaError_t fault)
{
    void *memory;
    if (cudaDeviceSynchronize() != fault)
        return 1;
    (void)cudaGetLastError();
    if (cudaMalloc(&memory, 256) != fault)
        return 2;
    if (cudaStreamSynchronize(NULL) != fault)
        return 3;
    return launch(scale_total, 1, NULL, 0) == fault ? 0 : 4;
}

static int write_out_of_bounds(void)
{
    launch_add((uint32_t *)0x1000, 1, 4, 64, NULL);
    return expect_sticky(cudaErrorIllegalAddress);
}

static int write_misaligned(void)
{
    char *memory;
    if (cudaMalloc((void **)&memory, 256))
        return 10;
    launch_add((uint32_t *)(memory + 1), 1, 1, 1, NULL);
    return expect_sticky(cudaErrorMisalignedAddress);
}

static int run_trap(void)
{
    (void)launch(trap, 1, NULL, 0);
    return expect_sticky(cudaErrorLaunchFailure);
}

static int reset_after_a_trap(void)
{
    void *memory;
    (void)launch(trap, 1, NULL, 0);
    if (cudaDeviceSynchronize() != cudaErrorLaunchFailure)
        return 1;
    for (int round = 0; round < 2; round++)
        if (cudaDeviceReset() || cudaMalloc(&memory, 256) != cudaErrorDevicesUnavailable)
            return 2 + round;
    return 0;
}

static int fail_assertion(void)
{
    uint32_t value = 0;
    if (launch(assert_zero, 1, (void *[]){&value}, 0) || cudaDeviceSynchronize())
        return 10;
    value = 1;
    (void)launch(assert_zero, 1, (void *[]){&value}, 0);
    return expect_sticky(cudaErrorAssert);
}

static int fault_before_other_work(void)
{
    static atomic_int calls;
    uint32_t *word, value;
    if (cudaMalloc((void **)&word, 4))
        return 10;
    (void)launch(trap, 1, NULL, 0);
    (void)cudaLaunchHostFunc(NULL, count_call, &calls);
    if (cudaMemcpy(&value, word, 4, cudaMemcpyDeviceToHost) != cudaErrorLaunchFailure)
        return 11;
    stall(NULL);
    return calls;
}

static void an_illegal_address_is_sticky(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(write_out_of_bounds));
}

static void a_misaligned_address_is_sticky(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(write_misaligned));
}

static void a_trap_is_a_sticky_launch_failure(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(run_trap));
}

static void a_reset_after_a_fault_succeeds_and_leaves_no_device(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(reset_after_a_trap));
}

static void a_failed_assertion_is_sticky(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(fail_assertion));
}

static void a_fault_fails_the_next_download_and_cancels_host_functions(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(in_child_process(fault_before_other_work));
}

static int confuse_handles(void)
{
    if (cudaStreamCreate(&stream) || cudaEventCreate(&event))
        return 10;
    if (!cudaStreamSynchronize((cudaStream_t)event) ||
        !cudaEventRecord((cudaEvent_t)stream, NULL) ||
        !cudaGraphLaunch((cudaGraphExec_t)event, stream))
        return 1;
    return cudaEventRecord(event, stream) || cudaEventSynchronize(event) ? 2 : 0;
}

static void a_handle_of_another_type_is_an_error(void **state)
{
    (void)state;
    int status = in_child_process(confuse_handles);
    /* NVIDIA leaves this undefined, so its driver is free to crash. */
    if (status == -SIGSEGV)
        skip();
    assert_ok(status);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_illegal_address_is_sticky),
        cmocka_unit_test(a_misaligned_address_is_sticky),
        cmocka_unit_test(a_trap_is_a_sticky_launch_failure),
        cmocka_unit_test(a_reset_after_a_fault_succeeds_and_leaves_no_device),
        cmocka_unit_test(a_failed_assertion_is_sticky),
        cmocka_unit_test(a_fault_fails_the_next_download_and_cancels_host_functions),
        cmocka_unit_test(a_handle_of_another_type_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
