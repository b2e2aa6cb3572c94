/* The numbered facts about a GPU that the driver asks for in lists. */
#pragma once

#include <stdint.h>

struct fact {
    uint32_t index, value;
};

void facts_of_processor(struct fact *facts, uint32_t count);
void facts_of_memory(unsigned gpu, struct fact *facts, uint32_t count);
void facts_of_bus(unsigned gpu, struct fact *facts, uint32_t count);
