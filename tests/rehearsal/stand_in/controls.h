/* The driver's questions about the system and its GPUs, each of which poses as a small H100. */
#pragma once

#include <stdint.h>

#include "escapes.h"

struct control {
    uint32_t client;
    unsigned gpu; /* of the object that was asked */
    void *parameters;
};

enum status control_answer(uint32_t command, const struct control *control);

uint32_t gpu_id(unsigned gpu);
