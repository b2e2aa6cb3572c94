/*
 * NVIDIA's libraries look inside each other's handles. So the handle of a library's object is the
 * address of zeroes, which they take for a handle that was never initialised, and refuse.
 */
#pragma once

#include <stdint.h>

/* NULL if there is no room for the zeroes. Handles of one id differ by the serial's low bits. */
void *readable_handle(uint32_t id, uint32_t serial);

/* Some id that no object has, if the handle is not of this kind. */
uint64_t readable_handle_id(const void *handle);

/* Reports it, if something has looked inside. That is also done as the program ends. */
void readable_handle_check(uint32_t id);
