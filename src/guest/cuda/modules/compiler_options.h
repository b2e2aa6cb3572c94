/* The options that a program gives the driver's compiler with a module or a library. */
#pragma once

#include "generated/messages.h"

struct compiler_options {
    unsigned count;
    const CUjit_option *names;
    void **values;
};

/* Those that show in a kernel's attributes, in the order of TUNING_OPTIONS. */
struct tuning {
    uint32_t values[TUNING_OPTION_COUNT];
};

CUresult compiler_options_read(struct compiler_options options, struct tuning *tuning);

/* Fills in those that are also outputs. */
void compiler_options_answer(struct compiler_options options, float milliseconds,
                             const char *errors);
