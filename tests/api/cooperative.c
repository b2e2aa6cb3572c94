/* Cooperative launches, whose blocks wait for each other. */
#include <stdlib.h>

#include "fixture.h"
#include "grid_kernels.h"

enum {
    ROUNDS = 5
};

struct ring {
    uint32_t *words;
    dim3 grid;
    unsigned threads, count;
};

static unsigned most_blocks(unsigned threads)
{
    int resident;
    assert_true(device_attribute(cudaDevAttrCooperativeLaunch));
    assert_ok(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, pass_around, (int)threads, 0));
    return (unsigned)(resident * device_attribute(cudaDevAttrMultiProcessorCount));
}

static struct ring create_ring(dim3 grid, unsigned threads)
{
    struct ring ring = {NULL, grid, threads, grid.x * grid.y * grid.z * threads};
    uint32_t *numbers = malloc(ring.count * sizeof *numbers);
    for (unsigned i = 0; i < ring.count; i++)
        numbers[i] = 100 * i;
    ring.words = device_copy_of(numbers, ring.count * sizeof *numbers);
    assert_ok(cudaDeviceSynchronize());
    free(numbers);
    return ring;
}

static cudaError_t turn(struct ring ring, cudaStream_t in)
{
    uint32_t rounds = ROUNDS;
    return cudaLaunchCooperativeKernel(pass_around, ring.grid, (dim3){ring.threads, 1, 1},
                                       (void *[]){&ring.words, &rounds}, 0, in);
}

static void assert_turned_and_free(struct ring ring, unsigned rounds)
{
    uint32_t *found = malloc(ring.count * sizeof *found);
    assert_ok(cudaDeviceSynchronize());
    device_read(found, ring.words, ring.count * sizeof *found);
    for (unsigned i = 0; i < ring.count; i++)
        assert_computed(found[i], 100 * ((i + rounds * ring.threads) % ring.count) + rounds);
    free(found);
    device_free(ring.words);
}

static void as_many_blocks_as_occupancy_promises_wait_for_each_other(void **state)
{
    (void)state;
    const unsigned sizes[] = {1, 33, 256, 1024};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        struct ring ring = create_ring((dim3){most_blocks(sizes[i]), 1, 1}, sizes[i]);
        assert_ok(turn(ring, stream));
        assert_turned_and_free(ring, ROUNDS);
    }
}

static void one_block_more_is_refused(void **state)
{
    (void)state;
    struct ring ring = create_ring((dim3){most_blocks(256) + 1, 1, 1}, 256);
    assert_fails(turn(ring, stream), cudaErrorCooperativeLaunchTooLarge);
    assert_turned_and_free(ring, 0);
}

static void grids_in_two_streams_have_their_own_barriers(void **state)
{
    (void)state;
    struct ring first = create_ring((dim3){3, 2, 2}, 64), second = create_ring((dim3){7, 1, 1}, 32);
    for (int i = 0; i < 10; i++) {
        assert_ok(turn(first, stream));
        assert_ok(turn(second, other_stream));
    }
    assert_turned_and_free(first, 10 * ROUNDS);
    assert_turned_and_free(second, 10 * ROUNDS);
}

static void a_captured_launch_stays_cooperative(void **state)
{
    (void)state;
    struct ring ring = create_ring((dim3){most_blocks(128), 1, 1}, 128);
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(turn(ring, stream));
    cudaGraphExec_t executable = finish_capture(stream);
    run_graph(executable);
    run_graph(executable);
    assert_turned_and_free(ring, 2 * ROUNDS);
    assert_ok(cudaGraphExecDestroy(executable));
}

static void only_a_cooperative_launch_has_a_valid_grid(void **state)
{
    (void)state;
    const dim3 one = {1, 1, 1};
    assert_ok(cudaLaunchCooperativeKernel(probe_grid, one, one, (void *[]){&words}, 0, NULL));
    assert_int_equal(device_word(words), by_kernel(1));
    assert_ok(cudaLaunchKernel(probe_grid, one, one, (void *[]){&words}, 0, NULL));
    assert_int_equal(device_word(words), 0);
}

static void a_block_that_has_waited_keeps_its_special_registers(void **state)
{
    (void)state;
    const dim3 grids[] = {{12, 1, 1}, {1, 12, 1}, {1, 1, 12}, {3, 2, 2}};
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++) {
        assert_ok(cudaMemset(words, 0, 2 * sizeof *words));
        assert_ok(cudaLaunchCooperativeKernel(reread_registers, grids[i], (dim3){8, 3, 2},
                                              (void *[]){&words}, 0, NULL));
        assert_int_equal(device_word(words), by_kernel(12));
        assert_int_equal(device_word(words + 1), 0);
    }
}

/* Last, because the context does not recover. */
static void a_fault_ends_the_blocks_that_wait(void **state)
{
    (void)state;
    require_kernels();
    assert_ok(
        cudaLaunchCooperativeKernel(desert_grid, (dim3){8, 1, 1}, (dim3){64, 1, 1}, NULL, 0, NULL));
    assert_fails(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(as_many_blocks_as_occupancy_promises_wait_for_each_other),
        RUNTIME_TEST(one_block_more_is_refused),
        RUNTIME_TEST(grids_in_two_streams_have_their_own_barriers),
        RUNTIME_TEST(a_captured_launch_stays_cooperative),
        RUNTIME_TEST(only_a_cooperative_launch_has_a_valid_grid),
        RUNTIME_TEST(a_block_that_has_waited_keeps_its_special_registers),
        cmocka_unit_test(a_fault_ends_the_blocks_that_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
