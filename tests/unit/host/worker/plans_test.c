/* What a guest that skips its own checks can do with plans, whose handlers confine the operands. */
#include "api/cudnn/graph.h"
#include "api/cudnn/graph_examples.h"
#include "api/cufft/calls.h"
#include "generated/api/cudnn/described.h"
#include "generated/api/cufft/described.h"
#include "raw_libraries.h"
#include "testing.h"

enum {
    HANDLE = FREE_ID,
    OTHER_HANDLE,
    PLAN,
    FFT_PLAN,
    UNUSED,
    ROOM = 1 << 16,
    TENSOR_SIZE = 4 * sizeof(float),
};

#define RECIPE(...) ARRAY(int64_t, __VA_ARGS__)
static uint32_t dnn, fft;
static uint64_t device;

static int make_plan(uint32_t id, uint32_t handle, struct bytes recipe)
{
    return job(dnn, DESCRIBED_dnn_plan_create, id, handle, WORDS(0, 0, 1, recipe.size / 8, 1),
               recipe);
}

static int ask(struct bytes recipe)
{
    return job(dnn, DESCRIBED_dnn_graph_ask, HANDLE, HANDLE,
               WORDS(0, 1, recipe.size / 8, DNN_STATUS_ONLY, 1), recipe);
}

static int execute(uint32_t handle, uint32_t plan, struct bytes operands)
{
    const struct described_call *call = &cudnn_description.calls[DESCRIBED_dnn_plan_execute];
    struct bytes settings = {&(struct settings){0}, settings_size(object_kind_of(call))};
    return queue(dnn, DESCRIBED_dnn_plan_execute, handle, plan,
                 join(settings, WORDS(0, 0, 1, operands.size / 8, device + ROOM / 2, 0), operands));
}

static int convolve_into(uint64_t output)
{
    return execute(HANDLE, PLAN, WORDS(device, device, output));
}

static int transform(uint64_t input, uint64_t output)
{
    return queue(fft, DESCRIBED_fft_run, FFT_PLAN, FFT_PLAN,
                 WORDS(0, input, output, device + ROOM / 2, CUFFT_FORWARD, 0, 0));
}

static int start(void **state)
{
    (void)state;
    raw_guest_start(guest);
    raw_guest_open_session(guest);
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, ROOM), 0);
    read_fixed(&guest->reply, &device, sizeof device);
    dnn = open_library(&cudnn_description);
    fft = open_library(&cufft_description);
    for (uint32_t id = HANDLE; id <= OTHER_HANDLE; id++)
        assert_int_equal(job(dnn, DESCRIBED_cudnnCreate, id, id, WORDS(0), NOTHING), 0);
    assert_int_equal(make_plan(PLAN, HANDLE, RECIPE(DNN_EXAMPLE_PLAN)), 0);
    struct fft_shape shape = *FFT_EXAMPLE_SHAPE;
    shape.types[FFT_INPUT] = CUDA_R_32F;
    return job(fft, DESCRIBED_fft_plan_create, FFT_PLAN, FFT_PLAN, WORDS(0, 1, 1),
               (struct bytes){&shape, sizeof shape});
}

static void a_queued_calls_second_object_must_be_alive_and_of_its_type(void **state)
{
    (void)state;
    const struct bytes operands = WORDS(device, device, device + 256);
    assert_int_equal(execute(OTHER_HANDLE, PLAN, operands), 0);
    assert_int_equal(execute(HANDLE, HANDLE, operands), -CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(execute(HANDLE, OTHER_HANDLE, operands), -CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(execute(HANDLE, FFT_PLAN, operands), -CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(execute(PLAN, HANDLE, operands), -CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(outcome(CALL(guest, LIBRARY_DESTROY, library_destroy, PLAN)), 0);
    assert_int_equal(execute(HANDLE, PLAN, operands), -CUDA_ERROR_INVALID_HANDLE);
}

static void a_jobs_second_object_must_be_alive_and_of_its_type(void **state)
{
    (void)state;
    const uint32_t others[] = {UNUSED, UNUSED + 1, UINT32_MAX, STREAM, PLAN};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(make_plan(UNUSED, others[i], RECIPE(DNN_EXAMPLE_PLAN)),
                         -CUDA_ERROR_INVALID_HANDLE);
    /* It takes none. */
    assert_int_equal(job(dnn, DESCRIBED_cudnnCreate, UNUSED, HANDLE, WORDS(0), NOTHING),
                     -CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(make_plan(UNUSED, OTHER_HANDLE, RECIPE(DNN_EXAMPLE_PLAN)), 0);
}

static void a_plan_needs_each_of_its_operands(void **state)
{
    (void)state;
    assert_int_equal(execute(HANDLE, PLAN, WORDS(device, device)), CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(execute(HANDLE, PLAN, WORDS(device, device, device, device)),
                     CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(convolve_into(0), CUDNN_STATUS_BAD_PARAM);
}

static void an_operand_in_the_workers_memory_leads_nowhere(void **state)
{
    (void)state;
    convolve_into(ELSEWHERE);
    assert_led_nowhere();
}

static void an_operand_that_ends_outside_the_guests_memory_leads_nowhere(void **state)
{
    (void)state;
    convolve_into(GUESTS_END - TENSOR_SIZE + sizeof(float));
    assert_led_nowhere();
}

/* Eight real numbers become five complex ones. */
static void a_transform_in_place_needs_room_for_its_longer_side(void **state)
{
    (void)state;
    const uint64_t input = GUESTS_END - 8 * sizeof(float);
    assert_int_equal(transform(device, device), 0);
    assert_int_equal(synchronize(), CUDA_SUCCESS);
    transform(input, input);
    assert_led_nowhere();
}

#define GRAPH_OF(place)                                                                      \
    CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 2, DNN_EXAMPLE_PART(OPERATIONGRAPH_OPS, place), \
        DNN_EXAMPLE_ONE(OPERATIONGRAPH_HANDLE, HANDLE, 0)

static void a_recipe_names_only_earlier_descriptors_of_the_right_kind(void **state)
{
    (void)state;
    assert_int_equal(ask(RECIPE(DNN_EXAMPLE_GRAPH, GRAPH_OF(4))), 0);
    const int64_t places[] = {-1, 0, 5, 6, 7, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        assert_int_equal(ask(RECIPE(DNN_EXAMPLE_GRAPH, GRAPH_OF(places[i]))),
                         CUDNN_STATUS_BAD_PARAM);
    assert_int_equal(ask(RECIPE(DNN_EXAMPLE_GRAPH, GRAPH_OF(4), GRAPH_OF(4))),
                     CUDNN_STATUS_NOT_SUPPORTED);
}

static void a_recipe_makes_a_plan_only_whole_and_only_as_an_object(void **state)
{
    (void)state;
    const struct bytes whole = RECIPE(DNN_EXAMPLE_PLAN);
    assert_int_equal(ask(whole), CUDNN_STATUS_BAD_PARAM);
    for (size_t size = 0; size < whole.size; size += sizeof(int64_t))
        assert_int_equal(make_plan(UNUSED, HANDLE, (struct bytes){whole.data, size}),
                         CUDNN_STATUS_BAD_PARAM);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_queued_calls_second_object_must_be_alive_and_of_its_type),
        TEST(a_jobs_second_object_must_be_alive_and_of_its_type),
        TEST(a_plan_needs_each_of_its_operands),
        TEST(an_operand_in_the_workers_memory_leads_nowhere),
        TEST(an_operand_that_ends_outside_the_guests_memory_leads_nowhere),
        TEST(a_transform_in_place_needs_room_for_its_longer_side),
        TEST(a_recipe_names_only_earlier_descriptors_of_the_right_kind),
        TEST(a_recipe_makes_a_plan_only_whole_and_only_as_an_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
