/* A module for tests of the driver API. */
#pragma once

/* add(u8 unused, u32 *words, u32 amount) adds amount + bias to one word for each thread. */
static const char sample_ptx[] = ".version 7.0\n"
                                 ".target sm_75\n"
                                 ".address_size 64\n"
                                 ".visible .global .align 4 .u32 bias = 0;\n"
                                 ".visible .global .align 4 .u32 primes[3] = {2, 3, 5};\n"
                                 ".visible .entry add(.param .u8 unused, .param .u64 words,\n"
                                 "                    .param .u32 amount)\n"
                                 "{\n"
                                 "  .reg .b32 %r<7>;\n"
                                 "  .reg .b64 %rd<3>;\n"
                                 "  ld.param.u64 %rd1, [words];\n"
                                 "  ld.param.u32 %r1, [amount];\n"
                                 "  mov.u32 %r2, %ctaid.x;\n"
                                 "  mov.u32 %r3, %ntid.x;\n"
                                 "  mov.u32 %r4, %tid.x;\n"
                                 "  mad.lo.s32 %r2, %r2, %r3, %r4;\n"
                                 "  mul.wide.u32 %rd2, %r2, 4;\n"
                                 "  add.s64 %rd1, %rd1, %rd2;\n"
                                 "  ld.global.u32 %r5, [%rd1];\n"
                                 "  ld.global.u32 %r6, [bias];\n"
                                 "  add.s32 %r5, %r5, %r1;\n"
                                 "  add.s32 %r5, %r5, %r6;\n"
                                 "  st.global.u32 [%rd1], %r5;\n"
                                 "  ret;\n"
                                 "}\n";
