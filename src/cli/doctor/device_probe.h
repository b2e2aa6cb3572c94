/* Uses the GPU as a program would, through the guest libraries, and checks the numbers. */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <stdbool.h>

/* The libraries are preloaded. The second macro lets the headers choose a function's version. */
#define NAMED(function) ((__typeof__(function) *)dlsym(RTLD_DEFAULT, #function))
#define API(function) NAMED(function)

/* These are false, with a finding, after a failure. */
bool probe_succeeds(const char *doing, CUresult status);
bool probe_upload(CUdeviceptr *memory, const void *values, size_t size);

/* Needs a current context. */
bool probe_product(void);
