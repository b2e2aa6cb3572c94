/* Runs PTX against a small device memory. The harness owns the memory and the loaded module. */
#pragma once

#include "softgpu/ptx/ptx.h"

#include "testing.h"

/* The main span straddles a multiple of 4 GiB. The second is read-only. */
#define DEVICE_BASE (UINT64_C(0x7e0100000000) - DEVICE_BYTES / 2)
#define READ_ONLY_BASE UINT64_C(0x7e0200000000)
#define HEADER ".version 8.8\n.target sm_90\n.address_size 64\n"

enum {
    DEVICE_BYTES = 1 << 20,
    READ_ONLY_BYTES = 256,
    OUTPUT = 1 << 16
};

struct harness {
    uint8_t *memory, *read_only;
    uint32_t *in, *out; /* the start of memory, and OUTPUT bytes in */
    struct ptx_module *module;
    struct ptx_launch launch; /* the next launch; reset to one block after each */
    bool backwards;           /* whether its pieces run from the last to the first */
    struct error error;
    char printed[8192];
};

extern struct harness device;

/* Runs the tests once for each vector width that the CPU has, with and without the shortcuts. */
int run_in_every_mode(const struct CMUnitTest *tests, size_t count);

enum ptx_status load_module(const char *text);

/* The kernel's parameters are the addresses of device.in and device.out, and then the extra. */
enum ptx_status launch(const char *kernel, uint32_t threads, uint64_t extra);

/*
 * Loads a kernel "k" around a body, which starts on line 10. The body has %r, %rd, %h and %p
 * registers, "thread", "in" and "out", and "mine": the address of out[thread].
 */
enum ptx_status load_body(const char *body);
enum ptx_status run_body(uint32_t threads, const char *format, ...) PRINTF_LIKE(2);

void assert_ok(enum ptx_status status);
void assert_fails(enum ptx_status status, enum ptx_status expected, const char *part_of_message);

/*
 * Code that computes a result from three sources. a, b and c are the sources as 32-bit registers,
 * ah and ad (and so on) as 16- and 64-bit ones, and cp is c as a predicate. The result is
 * whichever of d, dh, dd and dp the code writes.
 */
struct example {
    const char *code;
    uint64_t a, b, c, result;
};

/* Checks each in a whole warp and in a diverged one. */
void check_examples(const struct example *examples, size_t count);
#define CHECK(...)                                        \
    check_examples((const struct example[]){__VA_ARGS__}, \
                   COUNT_OF(((const struct example[]){__VA_ARGS__})))

/* Runs such code with a different set of sources in each of count threads. */
void evaluate(const char *code, const uint64_t (*sources)[3], uint64_t *results, size_t count);

uint64_t random_bits(void);
uint32_t bits_of_float(float value);
float float_of_bits(uint64_t bits);
double value_of_half(uint64_t bits);

/* The nearest f16, ties to even, found by search. */
uint16_t nearest_half(double value);
