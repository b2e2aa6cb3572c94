#include "softgpu/curand/sobol_tables.h"

__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        ".globl sobol_tables\n"
        ".hidden sobol_tables\n"
        "sobol_tables: .incbin \"" TABLES "\"\n"
        ".popsection");
