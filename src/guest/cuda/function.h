/* Kernels, with all that a launch needs to be checked and packed without the worker. */
#pragma once

#include "guest/cuda/module.h"

struct occupancy {
    struct function_occupancy_request question;
    int blocks;
};

struct function {
    struct object object;
    struct module *module;
    struct range key;
    char *name;
    int32_t attributes[CU_FUNC_ATTRIBUTE_MAX];
    struct occupancy occupancies[8];
    unsigned occupancies_asked;
    uint32_t parameter_count, parameter_bytes;
    struct parameter *parameters;
};

void functions_destroy(struct module *module);
