/* What every fuzz target defines, and what it may use. fuzz.c joins a target to libFuzzer. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* What is left of one input. libFuzzer owns the bytes. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* Defined by the target. The first runs once, and calls add_seed for each of its seeds. */
void fuzz_start(void);
void fuzz_one(struct input input);

void add_seed(const void *data, size_t size);

/* Adds what the buffer holds, and frees it. */
void add_built_seed(struct buffer *seed);

/* Appends the low bytes of a number. */
void put_number(struct buffer *seed, uint64_t value, size_t size);
void put_bytes(struct buffer *seed, const void *data, size_t size);

/* Past the end of the input, numbers are 0 and bytes run short. */
uint64_t take_number(struct input *input, size_t size);
struct input take_bytes(struct input *input, size_t size);

/* The bytes and a NUL, from malloc. */
char *copy_as_text(struct input input);

/* Ends the run, so that libFuzzer saves the input. */
_Noreturn void broken(const char *file, int line, const char *invariant);
#define REQUIRE(invariant) ((invariant) ? (void)0 : broken(__FILE__, __LINE__, #invariant))

/* A refusal gives a reason. Start with an empty error. */
void require_reason(const struct error *error);

/* The same number after an input as before it shows that no descriptor has leaked. */
unsigned count_descriptors(void);
