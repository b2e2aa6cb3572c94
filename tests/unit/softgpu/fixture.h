/* Gives each test a fresh context on a device of 256 MiB, two non-blocking streams and a word. */
#pragma once

#include <cuda.h>

#include "base/util.h"
#include "check.h"
#include "host_functions.h"

#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, open_device, close_device)
#define GRANULE (2 * MIB)

extern CUcontext context;
extern CUstream stream, other_stream;
extern CUevent event;
extern uint32_t *word; /* zero at first, at the start of a mapping of one granule */
extern struct gate gate;
extern const CUmemAllocationProp on_device;

int open_device(void **state);
int close_device(void **state);

static inline CUdeviceptr address_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

CUresult set_access(CUdeviceptr address, size_t size, CUmemAccess_flags flags);
void map_new_memory(CUdeviceptr address, size_t size);
CUresult set_word(uint32_t value, CUstream in);
CUstream create_stream(unsigned flags);

CUfunction load_kernel(const char *ptx, const char *name, CUmodule *module);

/* Launches the sample module's kernel, or another with the same parameters. */
CUresult launch_add(CUfunction add, void *words, uint32_t amount, unsigned blocks, unsigned threads,
                    CUstream in);

/* Checks the last line that the driver logged. */
void assert_logged(const char *part);

int count_threads(void);
