/* Modules: their variables and kernels, and what becomes of bad text. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static const char sample[] = HEADER
    ".file 1 \"a{b.cu\"\n"
    ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);\n"
    ".global .align 2 .b8 bytes[5] = {1, 0x2, 3};\n"
    ".const .f32 floats[] = {0f3f800000, -2.0};\n"
    ".global .u64 pointers[2] = {generic(bytes)+1, floats};\n"
    ".global .u8 packed[2] = {0xff(generic(floats)), 0xff00(0x1234)};\n"
    ".func (.param .b32 r) twice(.param .b32 x) { .reg .b32 v; ld.param.b32 v, [x];\n"
    "  add.s32 v, v, v; st.param.b32 [r], v; ret; }\n"
    ".visible .entry k(.param .u64 .ptr .global .align 1 in, .param .u64 out, .param .u8 flag,\n"
    "  .param .align 16 .b8 blob[20]) .maxntid 64, 2, 1 {\n"
    "  .reg .b32 %r<9>; .reg .b64 %rd<3>; .reg .pred p; .shared .b8 s[100]; .local .b8 l[20];\n"
    "  .loc 1 2 3\n ld.param.u64 %rd0, [out]; ld.global.u64 %rd1, [pointers]; ld.u8 %r0, [%rd1];\n"
    "  ld.const.f32 %r1, [floats+4]; mov.u32 %r2, 0;\n"
    "again: { .param .b32 a; .param .b32 b; st.param.b32 [a], %r0; call.uni (b), twice, (a);\n"
    "  ld.param.b32 %r0, [b]; } add.u32 %r2, %r2, 1; setp.lt.u32 p, %r2, 3; @p bra again;\n"
    "  shfl.sync.bfly.b32 %r3|p, %r0, 1, 31, -1; bar.sync 0; mov.b64 %rd2, {%r3, %r1};\n"
    "  st.u64 [%rd0], %rd2; ret; }\n"
    ".section .debug_str { name: .b8 0 }\n";

static const uint8_t *variable(const char *name, size_t expected_size, uint64_t *address)
{
    size_t size;
    assert_true(ptx_module_variable(device.module, name, address, &size));
    assert_int_equal(size, expected_size);
    return device.memory + (*address - DEVICE_BASE);
}

static void variables_get_their_initial_values(void **state)
{
    uint64_t bytes, floats, unused;
    size_t size;
    memset(device.memory, 0xee, DEVICE_BYTES);
    assert_ok(load_module(sample));
    assert_memory_equal(variable("bytes", 5, &bytes), "\1\2\3\0", 5);
    assert_memory_equal(variable("floats", 8, &floats), ((float[]){1, -2}), 8);
    assert_memory_equal(variable("pointers", 16, &unused), ((uint64_t[]){bytes + 1, floats}), 16);
    assert_memory_equal(variable("packed", 2, &unused), ((uint8_t[]){(uint8_t)floats, 0x12}), 2);
    assert_false(ptx_module_variable(device.module, "twice", &unused, &size));
    assert_ok(launch("k", 2, 0));
    assert_memory_equal(device.out, ((uint32_t[]){16, 0xc0000000}), 8);
}

static void a_kernel_describes_its_needs(void **state)
{
    const struct ptx_kernel *kernel;
    assert_ok(load_module(sample));
    assert_ok(ptx_module_kernel(device.module, "k", &kernel, &device.error));
    const struct ptx_kernel_info *info = ptx_kernel_info(kernel);
    const struct ptx_parameter parameters[] = {{0, 8}, {8, 8}, {16, 1}, {32, 20}};
    assert_string_equal(info->name, "k");
    assert_int_equal(info->parameter_count, 4);
    assert_memory_equal(info->parameters, parameters, sizeof parameters);
    assert_int_equal(info->parameter_bytes, 52);
    assert_int_equal(info->static_shared_bytes, 100);
    assert_int_equal(info->local_bytes, 32);
    assert_int_equal(info->constant_bytes, 8);
    assert_int_equal(info->max_threads, 128);
    assert_int_equal(info->target, 90);
    assert_fails(launch("twice", 1, 0), PTX_NOT_FOUND, "no kernel named twice");
}

static void an_unknown_instruction_fails_only_its_own_kernel(void **state)
{
    assert_ok(load_module(HEADER
                          ".entry good() { ret; }\n.entry bad() {\n\nwgmma.fence.sync.aligned; }"));
    assert_fails(
        launch("bad", 1, 0), PTX_INVALID,
        "line 7: the software device does not know the instruction \"wgmma.fence.sync.aligned\"");
    assert_ok(launch("good", 1, 0));
}

static void bad_modules_are_refused_with_the_reason(void **state)
{
    static const char *const cases[][2] = {
        {"", ".version"},
        {HEADER ".entry k() { {", "never closed"},
        {HEADER ".entry k() { /* }", "never closed"},
        {HEADER ".global .u32 a; .global .u32 a;", "declared twice"},
        {HEADER ".global .u8 a[1] = {1, 2};", "too many"},
        {HEADER ".global .u64 a = nowhere;", "\"nowhere\" is not declared"},
        {HEADER ".global .u64 a[4294967296][4294967296];", "whole number"},
        {HEADER ".global .align 3 .u8 a;", "power of two"},
        {".version 8.0\n.target sm_80\n.address_size 32", "64-bit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(load_module(cases[i][0]), PTX_INVALID, cases[i][1]);
    assert_ok(load_module(".version 10.4\n.target sm_120a"));
    assert_fails(load_module(".version 9.0\n.target sm_121a"), PTX_INVALID, "sm_121a");
}

static void bad_bodies_are_refused_with_the_reason(void **state)
{
    static const char *const cases[][2] = {
        {"add.odd.s32 %r0, %r0, 1;",
         "line 10: the software device does not know the instruction \"add.odd.s32\""},
        {"mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0}, {%r0}, {%r0}, {%r0}, %r0, 0;",
         "does not know the instruction \"mma.sp."},
        {"add.s32 %r0, %r0;", "needs 3 operands"},
        {"add.s32 %r0, %r32, 1;", "\"%r32\" is not declared"},
        {"add.s64 %r0, %rd0, 1;", "cannot hold a .s64"},
        {"mov.u32 1, %r0;", "destination"},
        {"ld.v4.u32 {%r0, %r1}, [in];", "list of 4"},
        {"bra nowhere;", "no label \"nowhere\""},
        {"{ inner: } bra inner;", "no label \"inner\""},
        {".shared .b8 huge[300000];", "does not fit"},
        {".reg .b32 %many<4000000000>;", "whole number"},
        {"mov.u32 %r0, 0xzz;", "expected a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(run_body(1, "%s", cases[i][0]), PTX_INVALID, cases[i][1]);
}

static void long_kernels_outgrow_the_room_for_hoisting(void **state)
{
    enum {
        TERMS = 6000
    };
    char *body = NULL;
    size_t size;
    FILE *text = open_memstream(&body, &size);
    fprintf(text, ".reg .b32 v<%d>; mov.u32 v0, thread;", TERMS + 1);
    for (int i = 1; i <= TERMS; i++)
        fprintf(text, "add.u32 v%d, v%d, %d;", i, i - 1, i);
    fclose(text);
    assert_ok(run_body(2, "%s st.u32 [mine], v%d;", body, TERMS));
    free(body);
    assert_int_equal(device.out[1], 1 + TERMS * (TERMS + 1) / 2);
}

/* Whatever the damage, the answer is a kernel or a message. The sanitizers watch the rest. */
static void damaged_text_never_crashes_the_parser(void **state)
{
    unsigned lowered = 0, refused = 0;
    for (size_t round = 0; round < 3 * sizeof sample; round++) {
        char text[sizeof sample];
        size_t at = round / 3 % (sizeof sample - 1), from = random_bits() % (sizeof sample - 1);
        memcpy(text, sample, sizeof sample);
        memcpy(text + at, round % 3 ? sample + from : "",
               round % 3 == 2 ? min_u64(6, sizeof sample - 1 - max_u64(at, from)) : 1);
        const struct ptx_kernel *kernel;
        device.error.text[0] = '\0';
        enum ptx_status status = load_module(text);
        if (status == PTX_OK)
            status = ptx_module_kernel(device.module, "k", &kernel, &device.error);
        assert_true(status == PTX_OK || status == PTX_OUT_OF_MEMORY || device.error.text[0]);
        lowered += status == PTX_OK;
        refused += status == PTX_INVALID;
    }
    assert_true(lowered > 50 && refused > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_get_their_initial_values),
        cmocka_unit_test(a_kernel_describes_its_needs),
        cmocka_unit_test(an_unknown_instruction_fails_only_its_own_kernel),
        cmocka_unit_test(bad_modules_are_refused_with_the_reason),
        cmocka_unit_test(bad_bodies_are_refused_with_the_reason),
        cmocka_unit_test(long_kernels_outgrow_the_room_for_hoisting),
        cmocka_unit_test(damaged_text_never_crashes_the_parser),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
