#include "kernels.h"

#include <inttypes.h>

#include "base/hash.h"
#include "memory.h"

enum {
    SHORTEST_KERNEL = 256,
    FIRST_ARGUMENT = 0x210,
    MOST_ARGUMENTS = 8,
    BYTES_OF_A_BLOCK = 4096,
};

static void fill(const struct launch *launch, const uint64_t *arguments, uint64_t unit)
{
    uint64_t to = arguments[0], width = arguments[2] * unit, pitch = arguments[3];
    uint32_t value = arguments[1];
    for (uint32_t row = 0; row < launch->grid[1]; row++)
        gpu_fill(to + row * pitch, &value, sizeof value, width);
}

static void fill_bytes(const struct launch *launch, const uint64_t *arguments)
{
    fill(launch, arguments, 1);
}

static void fill_words(const struct launch *launch, const uint64_t *arguments)
{
    fill(launch, arguments, 4);
}

/* Each of the copies starts with its target and its source. */
static void copy_bytes(const struct launch *launch, const uint64_t *arguments)
{
    (void)launch;
    gpu_copy(arguments[0], arguments[1], arguments[2]);
}

static void copy_words(const struct launch *launch, const uint64_t *arguments)
{
    (void)launch;
    gpu_copy(arguments[0], arguments[1], 4 * arguments[2]);
}

static void copy_words_and_edges(const struct launch *launch, const uint64_t *arguments)
{
    (void)launch;
    uint64_t before = arguments[2], words = arguments[3], after = arguments[4];
    gpu_copy(arguments[0] - before, arguments[1] - before, before + 4 * words + after);
}

static void copy_blocks(const struct launch *launch, const uint64_t *arguments)
{
    gpu_copy(arguments[0], arguments[1], (uint64_t)launch->grid[0] * BYTES_OF_A_BLOCK);
}

static void copy_around_blocks(const struct launch *launch, const uint64_t *arguments)
{
    (void)launch;
    uint64_t before = arguments[2], resumed = before + arguments[3], both = arguments[4];
    gpu_copy(arguments[0], arguments[1], before);
    gpu_copy(arguments[0] + resumed, arguments[1] + resumed, both - before);
}

static void copy_rows(const struct launch *launch, const uint64_t *arguments)
{
    (void)launch;
    uint64_t width = arguments[2], height = arguments[3];
    for (uint64_t row = 0; row < height; row++)
        gpu_copy(arguments[0] + row * arguments[4], arguments[1] + row * arguments[5], width);
}

/* Each side has its address, its pitch, and the rows in a slice. */
static uint64_t row_of_box(const uint64_t side[3], uint64_t slice, uint64_t row)
{
    return side[0] + (slice * (uint32_t)side[2] + row) * side[1];
}

static void copy_box(const struct launch *launch, const uint64_t *arguments)
{
    uint64_t width = arguments[5] >> 32;
    for (uint32_t slice = 0; slice < launch->grid[2]; slice++)
        for (uint32_t row = 0; row < launch->grid[1]; row++)
            gpu_copy(row_of_box(arguments, slice, row), row_of_box(arguments + 3, slice, row),
                     width);
}

/* Of the pinned release. One that is missing here shows as a launch, and as bytes that stay put. */
static const struct {
    uint64_t code;
    void (*work)(const struct launch *launch, const uint64_t *arguments);
} drivers_own[] = {
    {0xe78633c3d6890d77, fill_bytes},
    {0x61b9dd5643c66a54, fill_words},
    {0xffe4a5c3c863b078, copy_bytes},
    {0xff68ff2b03f965fe, copy_words},
    {0x72560f450f28b0dc, copy_words_and_edges},
    {0xa585da73b35227cb, copy_blocks},
    {0x7634788e41725188, copy_blocks},
    {0x8607961d43997859, copy_around_blocks},
    {0xe03564cdae8a531d, copy_rows},
    {0x3e010a4fa5cf5ced, copy_rows},
    {0x590bd7010fd75979, copy_rows},
    {0x0e780c90b63753f4, copy_box},
    {0x5a1af25caef2fa6b, copy_box},
};

bool kernel_launch(struct launch *launch, uint64_t code, uint64_t constants)
{
    static uint64_t launched;
    launch->code = hash_bytes(gpu_bytes(code, SHORTEST_KERNEL), SHORTEST_KERNEL);
    const uint64_t *arguments =
        gpu_find(constants + FIRST_ARGUMENT, MOST_ARGUMENTS * sizeof *arguments);
    for (size_t i = 0; i < COUNT_OF(drivers_own); i++) {
        if (drivers_own[i].code == launch->code) {
            drivers_own[i].work(launch, arguments);
            return true;
        }
    }
    for (size_t i = 0; board_get()->traces && arguments && i < MOST_ARGUMENTS; i++)
        trace("kernel %016" PRIx64 ", argument %zu: %#" PRIx64 "\n", launch->code, i, arguments[i]);
    struct board *board = board_get();
    uint64_t index = board->records_launches ? board->launch_count++ : MOST_LAUNCHES;
    if (index < MOST_LAUNCHES)
        board->launches[index] = *launch;
    return ++launched != board->faulting_launch;
}
