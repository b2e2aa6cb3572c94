/* The ioctls of the unified memory device, which keeps the GPU's addresses. */
#pragma once

void uvm_answer(unsigned long number, void *request);
