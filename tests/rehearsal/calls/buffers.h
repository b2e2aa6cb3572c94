/* Arguments that point into memory. Every byte of a buffer has a known value from the start. */
#pragma once

#include "objects.h"

/* The size of a new buffer, which goes into the model. */
size_t new_size(void);

/* A place in a buffer that overlaps none of the step's others. It may be NULL or of a wrong kind.
 */
void *source(enum kind kinds);

/* The same, and the buffer's checksum is shown after the call. */
void *target(enum kind kinds);

#define SOURCE(kinds) ((CUdeviceptr)source(kinds))
#define TARGET(kinds) ((CUdeviceptr)target(kinds))

/* The kind of the step's first place (0), or its second. A NULL one counts as on the device. */
enum kind place_kind(size_t index);

/* The bytes that all of the step's places have behind them. */
size_t room(void);

/* Lowers that, for memory that is no buffer. */
void limit_room(size_t size);

/* Whether CUDA can tell that a range which is longer than that overruns its buffer. */
bool overrun_is_detected(void);

/* A number of elements that fits, or 0, or too many. */
size_t length(size_t element_size);

/* Gives it bytes that depend on its name alone. */
void buffer_fill(const struct object *buffer);
void buffer_show(const struct object *buffer);

/* A copy of the program's own, which is complete on return. */
void buffer_transfer(void *to, const void *from, size_t size);

void buffers_start_step(void);
void buffers_start_sequence(void);
