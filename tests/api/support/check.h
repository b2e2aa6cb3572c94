/* What every test of a CUDA library needs, whichever API it goes through. */
#pragma once

#include <stdbool.h>

#include "testing.h"

/* Success is 0 in the runtime, the driver, cuBLAS and NVML alike. */
#define assert_ok(call) assert_int_equal((call), 0)

/* Each suite's fixture defines these. They are synchronous, and fail the test on any error. */
void *device_alloc(size_t size);
void device_free(void *memory);
void device_write(void *to, const void *from, size_t size);
void device_read(void *to, const void *from, size_t size);

void *device_copy_of(const void *bytes, size_t size);
uint32_t device_word(const void *word);
void assert_words(const void *memory, size_t count, uint32_t value);

/* False in the rehearsal, where a launch completes and its kernel does nothing. */
bool kernels_run(void);

/* What kernels add to a value: the amount, or nothing where they do not run. */
uint32_t by_kernel(uint32_t amount);

/* Skips a test whose statuses themselves depend on what a kernel does. */
void require_kernels(void);

/* For what a kernel makes. The calls are made everywhere, and the comparison where kernels run. */
#define assert_computed(actual, expected) \
    assert_computed_at((actual), (expected), __FILE__, __LINE__)
void assert_computed_at(uint64_t actual, uint64_t expected, const char *file, int line);
void assert_computed_words(const void *memory, size_t count, uint32_t value);

/* Prints a value that the test leaves open, but that must be the same on every run on one GPU. */
#define observe(value) observe_as(#value, (value))
void observe_as(const char *name, long long value);

/* Bytes that differ by position and by seed, from malloc. */
uint8_t *pattern(size_t size, unsigned seed);

/* Runs the function on a thread of its own, and waits for it. */
void on_another_thread(void *(*function)(void *), void *argument);

/* Runs the function in a child. Returns its exit status, or minus the signal that ended it. */
int in_child_process(int (*function)(void));
