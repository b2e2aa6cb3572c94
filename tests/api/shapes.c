/* Fills and copies of random shapes and alignments, for each of which a driver has its own way. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

enum {
    SPACE = 3 * MEBIBYTE,
    BOXES = 400,
    PLACES = 3, /* two on the device, and one pinned */
};

struct place {
    char *memory, *expected;
};

struct side {
    struct place place;
    size_t offset, pitch, rows; /* the last in each slice */
};

static uint64_t seed = 1;
static struct place places[PLACES];

/* Of every magnitude alike, and often a multiple of a power of two. */
static size_t pick_size(unsigned bits)
{
    size_t size = 1 + test_random(&seed) % (2u << test_random(&seed) % bits);
    size_t unit = test_random(&seed) % 2 ? 1 : 1u << test_random(&seed) % 6;
    return (size + unit - 1) / unit * unit;
}

static struct side pick_side(size_t index, struct cudaExtent box)
{
    size_t offset = test_random(&seed) % 2 ? pick_size(10) : 0;
    size_t gap = test_random(&seed) % 2 ? pick_size(8) : 0;
    return (struct side){places[index % PLACES], offset, box.width + gap, box.height + 1};
}

static size_t end_of(struct side side, struct cudaExtent box)
{
    return side.offset + side.pitch * side.rows * box.depth;
}

static struct cudaPitchedPtr pointer_to(struct side side)
{
    return (struct cudaPitchedPtr){side.place.memory + side.offset, side.pitch, side.pitch,
                                   side.rows};
}

static char *expected_row(struct side side, struct cudaExtent box, size_t row)
{
    return side.place.expected + side.offset +
           (row / box.height * side.rows + row % box.height) * side.pitch;
}

static void fill(struct side to, struct cudaExtent box)
{
    int value = (int)(test_random(&seed) % 256);
    assert_ok(cudaMemset3DAsync(pointer_to(to), value, box, stream));
    for (size_t row = 0; row < box.height * box.depth; row++)
        memset(expected_row(to, box, row), value, box.width);
}

static void copy(struct side to, struct side from, struct cudaExtent box)
{
    struct cudaMemcpy3DParms whole = {.srcPtr = pointer_to(from),
                                      .dstPtr = pointer_to(to),
                                      .extent = box,
                                      .kind = cudaMemcpyDefault};
    if (box.height * box.depth == 1)
        assert_ok(
            cudaMemcpyAsync(whole.dstPtr.ptr, whole.srcPtr.ptr, box.width, whole.kind, stream));
    else
        assert_ok(cudaMemcpy3DAsync(&whole, stream));
    for (size_t row = 0; row < box.height * box.depth; row++)
        memcpy(expected_row(to, box, row), expected_row(from, box, row), box.width);
}

static void change_a_box(char *found)
{
    struct cudaExtent box = {pick_size(20), 1, 1};
    if (test_random(&seed) % 3)
        box = (struct cudaExtent){pick_size(12), pick_size(17), test_random(&seed) % 4 ? 1 : 3};
    size_t index = test_random(&seed) % PLACES;
    struct side to = pick_side(index, box),
                from = pick_side(index + 1 + test_random(&seed) % 2, box);
    if (end_of(to, box) > SPACE || end_of(from, box) > SPACE)
        return;
    if (test_random(&seed) % 3)
        copy(to, from, box);
    else
        fill(to, box);
    assert_ok(cudaMemcpyAsync(found, to.place.memory, end_of(to, box), cudaMemcpyDefault, stream));
    assert_ok(cudaStreamSynchronize(stream));
    if (memcmp(found, to.place.expected, end_of(to, box)) != 0)
        fail_msg("a box of %zu x %zu x %zu at %zu, with pitch %zu, is wrong", box.width, box.height,
                 box.depth, to.offset, to.pitch);
}

static void a_box_of_any_shape_changes_its_own_bytes_and_no_others(void **state)
{
    (void)state;
    for (unsigned i = 0; i < PLACES; i++)
        places[i].expected = (char *)pattern(SPACE, i);
    assert_ok(cudaMallocHost((void **)&places[0].memory, SPACE));
    memcpy(places[0].memory, places[0].expected, SPACE);
    for (unsigned i = 1; i < PLACES; i++)
        places[i].memory = device_copy_of(places[i].expected, SPACE);
    char *found = malloc(SPACE);
    for (int i = 0; i < BOXES; i++)
        change_a_box(found);
    free(found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_box_of_any_shape_changes_its_own_bytes_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
