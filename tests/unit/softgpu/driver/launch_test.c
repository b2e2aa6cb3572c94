#include <stdio.h>

#include "fixture.h"
#include "sample_ptx.h"

/* A kernel with the sample's parameters, and its pointer in %rd1. */
static CUfunction kernel_of(const char *directives, const char *body)
{
    char ptx[1024];
    snprintf(ptx, sizeof ptx,
             ".version 7.0\n.target sm_75\n.address_size 64\n"
             ".visible .entry probe(.param .u8 unused, .param .u64 words, .param .u32 amount) %s\n"
             "{\n.reg .pred %%p<2>;\n.reg .b32 %%r<2>;\n.reg .b64 %%rd<2>;\n"
             "ld.param.u64 %%rd1, [words];\n%s\nret;\n}\n",
             directives, body);
    return load_kernel(ptx, "probe", NULL);
}

static CUfunction spin_until_set(void)
{
    return kernel_of("", "again: ld.volatile.global.u32 %r1, [%rd1];\n"
                         "setp.eq.u32 %p1, %r1, 0;\n@%p1 bra again;");
}

static void every_block_runs_once_in_each_launch(void **state)
{
    (void)state;
    CUfunction add = load_kernel(sample_ptx, "add", NULL);
    for (int i = 0; i < 200; i++) {
        assert_ok(launch_add(add, word, 1, 97, 33, stream));
        assert_ok(launch_add(add, word + 4096, 2, 3, 33, other_stream));
    }
    assert_ok(cuCtxSynchronize());
    assert_words(word, 97 * 33, 200);
    assert_words(word + 97 * 33, 64, 0);
    assert_words(word + 4096, 3 * 33, 400);
}

static void kernels_reach_pinned_memory_at_its_host_address(void **state)
{
    (void)state;
    static uint32_t registered = 5;
    uint32_t *pinned;
    CUfunction add = load_kernel(sample_ptx, "add", NULL);
    assert_ok(cuMemHostAlloc((void **)&pinned, 4, 0));
    assert_ok(cuMemHostRegister(&registered, 4, 0));
    *pinned = 7;
    assert_ok(launch_add(add, pinned, 1, 1, 1, NULL));
    assert_ok(launch_add(add, &registered, 1, 1, 1, NULL));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(*pinned, 8);
    assert_int_equal(registered, 6);
}

static void memsets_and_copies_reach_registered_memory_in_stream_order(void **state)
{
    (void)state;
    static uint32_t registered[4];
    assert_ok(cuMemHostRegister(registered, sizeof registered, 0));
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuMemsetD32Async(address_of(registered), 7, 1, stream));
    assert_ok(cuMemsetD16Async(address_of(registered + 1), 1, 2, stream));
    assert_ok(cuMemsetD8Async(address_of(registered + 2), 2, 4, stream));
    assert_ok(cuMemcpyAsync(address_of(word), address_of(registered), 4, stream));
    assert_ok(cuMemcpyAsync(address_of(registered + 3), address_of(word), 4, stream));
    assert_int_equal(registered[0], 0);
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(stream));
    assert_memory_equal(registered, ((uint32_t[]){7, 0x10001, 0x2020202, 7}), sizeof registered);
}

static void arguments_may_come_packed(void **state)
{
    (void)state;
    CUfunction add = load_kernel(sample_ptx, "add", NULL);
    uint64_t packed[] = {0, address_of(word), 9};
    size_t size = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    assert_ok(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    assert_int_equal(device_word(word), 9);
    size = 19;
    assert_int_equal(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL),
                     CUDA_ERROR_INVALID_VALUE);
}

static CUresult launch_shaped(CUfunction function, const unsigned shape[7])
{
    void *arguments[] = {&word, &word, &word};
    return cuLaunchKernel(function, shape[0], shape[1], shape[2], shape[3], shape[4], shape[5],
                          shape[6], NULL, arguments, NULL);
}

static void launch_limits_are_enforced(void **state)
{
    (void)state;
    static const unsigned bad[][7] = {
        {0, 1, 1, 1, 1, 1, 0},     {1u << 31, 1, 1, 1, 1, 1, 0}, {1, 65536, 1, 1, 1, 1, 0},
        {1, 1, 65536, 1, 1, 1, 0}, {1, 1, 1, 1, 0, 1, 0},        {1, 1, 1, 1025, 1, 1, 0},
        {1, 1, 1, 1, 1, 65, 0},    {1, 1, 1, 32, 33, 1, 0},      {1, 1, 1, 1, 1, 1, 49153},
    };
    CUfunction plain = kernel_of("", "");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(launch_shaped(plain, bad[i]), CUDA_ERROR_INVALID_VALUE);
    assert_ok(launch_shaped(plain, (unsigned[]){2, 2, 2, 4, 4, 64, 49152}));
    assert_int_equal(launch_add(kernel_of(".maxntid 64, 1, 1", ""), word, 0, 1, 65, NULL),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(launch_add(kernel_of(".reqntid 64, 1, 1", ""), word, 0, 1, 32, NULL),
                     CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuCtxSynchronize());
}

static int occupancy(CUfunction function, int threads, size_t shared_bytes)
{
    int blocks;
    assert_ok(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, threads,
                                                                   shared_bytes, 0));
    return blocks;
}

static void more_shared_memory_must_be_asked_for(void **state)
{
    (void)state;
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUfunction plain = kernel_of("", "");
    int value;
    assert_int_equal(occupancy(plain, 32, 0), 32);
    assert_int_equal(occupancy(plain, 225, 0), 8);
    assert_int_equal(occupancy(plain, 32, 100000), 0);
    assert_int_equal(cuFuncSetAttribute(plain, limit, 227 * 1024 + 1), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuFuncSetAttribute(plain, limit, 227 * 1024));
    assert_ok(cuFuncGetAttribute(&value, limit, plain));
    assert_int_equal(value, 227 * 1024);
    assert_int_equal(occupancy(plain, 32, 100000), 2);
    assert_ok(launch_shaped(plain, (unsigned[]){1, 1, 1, 1, 1, 1, 227 * 1024}));
    assert_ok(cuCtxSynchronize());
}

static CUresult launch_together(CUfunction function, unsigned blocks)
{
    uint32_t unused = 0;
    return cuLaunchCooperativeKernel(function, blocks, 1, 1, 512, 1, 1, 0, stream,
                                     (void *[]){&unused, &word, &unused});
}

static void a_cooperative_launch_has_all_its_blocks_resident(void **state)
{
    (void)state;
    CUfunction last_goes_first =
        kernel_of("", "mov.u32 %r0, %ctaid.x;\nmov.u32 %r1, %nctaid.x;\nsub.u32 %r0, %r1, %r0;\n"
                      "again: ld.volatile.global.u32 %r1, [%rd1];\nadd.u32 %r1, %r1, 1;\n"
                      "setp.lt.u32 %p1, %r1, %r0;\n@%p1 bra again;\n"
                      "bar.sync 0;\natom.global.max.u32 %r1, [%rd1], %r0;");
    int multiprocessors;
    assert_ok(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    unsigned blocks = (unsigned)(multiprocessors * occupancy(last_goes_first, 512, 0));
    assert_int_equal(launch_together(last_goes_first, blocks + 1),
                     CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    assert_ok(launch_together(last_goes_first, blocks));
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(device_word(word), blocks);
}

static void the_stack_limit_makes_room_for_deep_recursion(void **state)
{
    (void)state;
    static const char ptx[] =
        ".version 7.0\n.target sm_75\n.address_size 64\n"
        ".func descend(.param .u32 depth) {\n.reg .pred %p;\n.reg .b32 %r;\n"
        "ld.param.u32 %r, [depth];\nsetp.eq.u32 %p, %r, 0;\n@%p ret;\nsub.u32 %r, %r, 1;\n"
        "{ .param .u32 next;\nst.param.u32 [next], %r;\ncall descend, (next); }\nret;\n}\n"
        ".entry start() {\n"
        "{ .param .u32 next;\nst.param.u32 [next], 2000;\ncall descend, (next); }\nret;\n}\n";
    CUfunction start = load_kernel(ptx, "start", NULL);
    assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 256 * KIB));
    assert_ok(cuLaunchKernel(start, 1, 1, 1, 64, 1, 1, 0, stream, NULL, NULL));
    assert_ok(cuStreamSynchronize(stream));
    assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, KIB));
    assert_ok(cuLaunchKernel(start, 1, 1, 1, 64, 1, 1, 0, stream, NULL, NULL));
    assert_int_equal(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_kernel_on_every_core_stops_no_other_stream(void **state)
{
    (void)state;
    assert_ok(launch_add(spin_until_set(), word, 0, 4096, 1, stream));
    stall(NULL);
    assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    assert_ok(launch_add(load_kernel(sample_ptx, "add", NULL), word, 1, 8, 1, other_stream));
    assert_ok(cuStreamSynchronize(stream));
}

static void releasing_the_context_ends_an_endless_kernel(void **state)
{
    (void)state;
    assert_ok(launch_add(spin_until_set(), word, 0, 4, 1, stream));
    stall(NULL);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_ok(cuCtxSynchronize());
}

static void assert_faults(CUfunction function, void *words, CUresult fault)
{
    static atomic_int calls;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(launch_add(function, words, 1, 16, 32, stream));
    assert_ok(cuLaunchHostFunc(stream, count_call, &calls));
    gate_open(&gate);
    assert_int_equal(cuStreamSynchronize(stream), fault);
    assert_int_equal(set_word(1, other_stream), fault);
    assert_int_equal(cuEventQuery(event), fault);
    stall(NULL);
    assert_int_equal(calls, 0);
}

static void an_illegal_address_is_sticky_and_explained(void **state)
{
    (void)state;
    assert_faults(load_kernel(sample_ptx, "add", NULL), (char *)word + GRANULE - 256,
                  CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_logged("add");
}

static void a_write_to_read_only_memory_faults(void **state)
{
    (void)state;
    assert_ok(set_access(address_of(word), GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READ));
    assert_faults(load_kernel(sample_ptx, "add", NULL), word, CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_misaligned_address_is_sticky(void **state)
{
    (void)state;
    assert_faults(load_kernel(sample_ptx, "add", NULL), (char *)word + 2,
                  CUDA_ERROR_MISALIGNED_ADDRESS);
}

static void a_trap_is_a_failed_launch(void **state)
{
    (void)state;
    assert_faults(kernel_of("", "trap;"), word, CUDA_ERROR_LAUNCH_FAILED);
    assert_logged("probe");
}

static void signal_late_and_hold(void *flag)
{
    stall(NULL);
    *(_Atomic uint32_t *)flag = 1;
    gate_hold(&gate);
}

static void a_fault_wakes_those_who_wait_for_other_streams(void **state)
{
    (void)state;
    CUfunction trap = kernel_of("", "trap;");
    uint32_t *flag;
    assert_ok(cuMemHostAlloc((void **)&flag, sizeof *flag, 0));
    *flag = 0;
    CUstreamBatchMemOpParams wait = {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
                                                   .address = (uintptr_t)flag,
                                                   .value = 1,
                                                   .flags = CU_STREAM_WAIT_VALUE_EQ}};
    assert_ok(launch_add(spin_until_set(), word, 0, 1, 1, NULL));
    assert_ok(cuStreamBatchMemOp(other_stream, 1, &wait, 0));
    assert_ok(launch_add(trap, word, 0, 1, 1, other_stream));
    assert_ok(cuLaunchHostFunc(stream, signal_late_and_hold, flag));
    assert_int_equal(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
    gate_open(&gate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(every_block_runs_once_in_each_launch),
        DEVICE_TEST(kernels_reach_pinned_memory_at_its_host_address),
        DEVICE_TEST(memsets_and_copies_reach_registered_memory_in_stream_order),
        DEVICE_TEST(arguments_may_come_packed),
        DEVICE_TEST(launch_limits_are_enforced),
        DEVICE_TEST(more_shared_memory_must_be_asked_for),
        DEVICE_TEST(a_cooperative_launch_has_all_its_blocks_resident),
        DEVICE_TEST(the_stack_limit_makes_room_for_deep_recursion),
        DEVICE_TEST(a_kernel_on_every_core_stops_no_other_stream),
        DEVICE_TEST(releasing_the_context_ends_an_endless_kernel),
        DEVICE_TEST(an_illegal_address_is_sticky_and_explained),
        DEVICE_TEST(a_write_to_read_only_memory_faults),
        DEVICE_TEST(a_misaligned_address_is_sticky),
        DEVICE_TEST(a_trap_is_a_failed_launch),
        DEVICE_TEST(a_fault_wakes_those_who_wait_for_other_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
