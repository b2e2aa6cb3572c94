/* PTX text: parsed, each kernel lowered with and without the optimiser, and run for a moment. */
#include "softgpu/ptx/ptx.h"

#include <stdlib.h>
#include <string.h>

#include "api/support/sample_ptx.h"
#include "fuzz.h"
#include "softgpu/ptx/parse/module.h"

#define MEMORY_ADDRESS UINT64_C(0x7e0000000000)
#define DATA_ADDRESS UINT64_C(0x7e0100000000)

enum {
    MEMORY_SIZE = 4096,
    LARGEST_DATA = 1 << 20,
    /* What the driver would let through, or less to save time. */
    LARGEST_PARAMETERS = 32764,
    LARGEST_SHARED = 48 << 10,
    LARGEST_LOCAL = 16 << 10,
    MOST_KERNELS = 4,
};

/* Each span is a block of its own, so that ASan sees any access outside it. */
struct loaded {
    struct ptx_module *module;
    struct ptx_span memory, data;
};

/* The engine's own tests supply the other seeds. */
void fuzz_start(void)
{
    add_seed(sample_ptx, strlen(sample_ptx));
}

static bool resolve(void *memory, uint64_t address, struct ptx_span *span)
{
    const struct loaded *loaded = memory;
    *span = address >= DATA_ADDRESS ? loaded->data : loaded->memory;
    return address - span->address < span->size;
}

static void print(void *memory, const char *text, size_t length)
{
    (void)memory;
    free(copy_as_text((struct input){(const uint8_t *)text, length}));
}

static struct ptx_span new_span(uint64_t address, size_t size)
{
    void *host;
    REQUIRE(posix_memalign(&host, 256, size) == 0);
    return (struct ptx_span){address, size, memset(host, 0, size), true};
}

static bool load(struct loaded *loaded, struct input input, unsigned options)
{
    struct error error = {""};
    if (ptx_module_parse(copy_as_text(input), 120, &loaded->module, &error) != PTX_OK) {
        require_reason(&error);
        return false;
    }
    size_t size = ptx_module_data_size(loaded->module);
    if (size > LARGEST_DATA) {
        ptx_module_free(loaded->module);
        return false;
    }
    loaded->memory = new_span(MEMORY_ADDRESS, MEMORY_SIZE);
    loaded->data = new_span(DATA_ADDRESS, size);
    ptx_module_set_options(loaded->module, options);
    ptx_module_place_data(loaded->module, DATA_ADDRESS, loaded->data.host);
    return true;
}

static void unload(struct loaded *loaded)
{
    ptx_module_free(loaded->module);
    free(loaded->memory.host);
    free(loaded->data.host);
}

/* A warp and a half, for one time slice, since it may never end. */
static void run(struct loaded *loaded, const struct ptx_kernel *kernel)
{
    const struct ptx_kernel_info *info = ptx_kernel_info(kernel);
    for (uint32_t i = 0; i < info->parameter_count; i++)
        REQUIRE(range_within(info->parameters[i].offset, info->parameters[i].size, 0,
                             info->parameter_bytes));
    if (info->parameter_bytes > LARGEST_PARAMETERS || info->static_shared_bytes > LARGEST_SHARED ||
        info->local_bytes > LARGEST_LOCAL)
        return;
    struct ptx_span parameters = new_span(0, info->parameter_bytes);
    for (size_t at = 0; at + sizeof(uint64_t) <= min_u64(parameters.size, 16); at += 8)
        memcpy(parameters.host + at, &(uint64_t){MEMORY_ADDRESS + 256 * at}, sizeof(uint64_t));
    struct ptx_held_stores held = {0};
    struct ptx_launch launch = {.kernel = kernel,
                                .parameters = parameters.host,
                                .grid = {2, 1, 1},
                                .block = {48, 1, 1},
                                .dynamic_shared_bytes = 1024,
                                .multiprocessors = 1,
                                .resolve = resolve,
                                .memory = loaded,
                                .print = print,
                                .held_stores = &held,
                                .serial = 1};
    struct ptx_executor *executor = ptx_executor_create(0);
    REQUIRE(executor);
    struct error error = {""};
    bool finished;
    if (ptx_advance_block(executor, &launch, 0, &finished, &error) != PTX_OK)
        require_reason(&error);
    ptx_release_stores(&held);
    ptx_executor_free(executor);
    free(parameters.host);
}

static enum ptx_status try_kernel(struct loaded *loaded, const char *name)
{
    const struct ptx_kernel *kernel;
    struct error error = {""};
    enum ptx_status status = ptx_module_kernel(loaded->module, name, &kernel, &error);
    if (status == PTX_OK)
        run(loaded, kernel);
    else
        require_reason(&error);
    return status;
}

void fuzz_one(struct input input)
{
    struct loaded fast, plain;
    if (!load(&fast, input, PTX_EAGER_PATHS))
        return;
    REQUIRE(load(&plain, input, PTX_BASELINE_CPU | PTX_UNOPTIMISED));
    for (size_t i = 0, kernels = 0; i < fast.module->items.count && kernels < MOST_KERNELS; i++) {
        const struct module_item *item = &fast.module->items.items[i];
        struct token token = item->declaration.name;
        char *name = copy_as_text((struct input){(const uint8_t *)token.text, token.length});
        uint64_t address;
        size_t size;
        if (ptx_module_variable(fast.module, name, &address, &size))
            REQUIRE(range_within(address, size, DATA_ADDRESS, fast.data.size));
        if (item->entry) {
            kernels++;
            enum ptx_status one = try_kernel(&fast, name), other = try_kernel(&plain, name);
            REQUIRE(one == other || one == PTX_OUT_OF_MEMORY || other == PTX_OUT_OF_MEMORY);
        }
        free(name);
    }
    unload(&fast);
    unload(&plain);
}
