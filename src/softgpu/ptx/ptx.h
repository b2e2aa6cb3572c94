/*
 * Runs PTX on the CPU: the whole interface between the software driver and the PTX engine.
 * A module owns its text and kernels. The driver owns device memory and the threads.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"

struct ptx_module;
struct ptx_kernel;
struct ptx_executor;

enum ptx_status {
    PTX_OK,
    PTX_INVALID, /* bad syntax, too new a .target, or an instruction that the engine lacks */
    PTX_NOT_FOUND,
    PTX_OUT_OF_MEMORY,
    PTX_ILLEGAL_ADDRESS,
    PTX_MISALIGNED_ADDRESS,
    PTX_ILLEGAL_INSTRUCTION,
    PTX_TRAP,
    PTX_ASSERT,
    PTX_CANCELLED,
};

/* Takes over text, which is from malloc and NUL-terminated, on failure too. */
enum ptx_status ptx_module_parse(char *text, uint32_t newest_target, struct ptx_module **module,
                                 struct error *error);
void ptx_module_free(struct ptx_module *module);

/* Off switches for the engine's speed. They change no result, so a test can compare both ways. */
enum {
    PTX_BASELINE_CPU = 1,
    PTX_UNOPTIMISED = 2,
    PTX_NO_AVX512 = 4,
    PTX_NO_PATHS = 8,
    PTX_EAGER_PATHS = 16, /* even for so few blocks that they cost more than they save */
};

/* Applies to the kernels that are lowered afterwards. */
void ptx_module_set_options(struct ptx_module *module, unsigned options);

/* The module's .global and .const variables live in one block of device memory. */
size_t ptx_module_data_size(const struct ptx_module *module);

/* Writes their initial values to host, which the device sees at address (256-byte aligned). */
void ptx_module_place_data(struct ptx_module *module, uint64_t address, void *host);

bool ptx_module_variable(const struct ptx_module *module, const char *name, uint64_t *address,
                         size_t *size);

/* Lowers the kernel on first use, after the data is placed. Callers serialise per module. */
enum ptx_status ptx_module_kernel(struct ptx_module *module, const char *name,
                                  const struct ptx_kernel **kernel, struct error *error);

struct ptx_parameter {
    uint32_t offset, size;
};

struct ptx_kernel_info {
    const char *name;
    const struct ptx_parameter *parameters;
    uint32_t parameter_count;
    uint32_t parameter_bytes;
    uint32_t static_shared_bytes;
    uint32_t local_bytes;
    uint32_t constant_bytes;
    uint32_t max_threads;       /* from .maxntid or .reqntid, else 1024 */
    uint32_t required_block[3]; /* from .reqntid, else zeros */
    uint32_t target;            /* 90 for sm_90 */
    bool prints;
};

const struct ptx_kernel_info *ptx_kernel_info(const struct ptx_kernel *kernel);

/* A run of device addresses that is contiguous in host memory too. */
struct ptx_span {
    uint64_t address, size;
    uint8_t *host;
    bool writable;
};

/* Stores that wait for their launch to end. It starts zeroed. */
struct ptx_held_stores {
    atomic_size_t count;
    struct ptx_store_batch *_Atomic batches;
};

/* Makes them. Call it once no block is running, after a fault too, while the spans are valid. */
void ptx_release_stores(struct ptx_held_stores *held);

struct ptx_launch {
    const struct ptx_kernel *kernel;
    const void *parameters;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_bytes;
    uint32_t multiprocessors;

    /* Finds the span around an address, from any thread. It stays valid until the launch ends. */
    bool (*resolve)(void *memory, uint64_t address, struct ptx_span *span);
    void *memory;

    /* Once set, running blocks end soon with PTX_CANCELLED, even from an endless loop. */
    const atomic_bool *cancel;

    /* Take the text of one printf, and of a failed assertion, from any thread. Both may be NULL. */
    void (*print)(void *memory, const char *text, size_t length);
    void (*print_assertion)(void *memory, const char *text, size_t length);

    /* What %envreg1 and %envreg2 show: in a cooperative launch, 8 zeroed bytes for grid.sync(). */
    uint64_t grid_workspace;

    /* If set, a reduction may overwrite its own input, as it can where blocks all run at once. */
    struct ptx_held_stores *held_stores;

    /* The least stack for each thread of a kernel that makes calls. */
    uint32_t stack_bytes;

    /* If not 0, a number that no other launch has. The kernel may then be specialised for it. */
    uint64_t serial;
};

/* One thread's registers, shared and local memory, reused from block to block. */
struct ptx_executor *ptx_executor_create(uint32_t multiprocessor);
void ptx_executor_free(struct ptx_executor *executor);

/* Runs blocks [first, first + count), numbered with x fastest. Stops at the first fault. */
enum ptx_status ptx_run_blocks(struct ptx_executor *executor, const struct ptx_launch *launch,
                               uint64_t first, uint64_t count, struct error *error);

/*
 * Runs one block for a short while, so that many can be under way at once, each in a new executor
 * of its own. Call it again, from any thread, until it has finished. A fault finishes it too.
 */
enum ptx_status ptx_advance_block(struct ptx_executor *executor, const struct ptx_launch *launch,
                                  uint64_t index, bool *finished, struct error *error);
