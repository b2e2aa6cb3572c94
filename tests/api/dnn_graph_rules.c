/* The lives of the descriptors of cuDNN's graph API, and what it refuses. */
#include <cudnn.h>

#include "fixture.h"

#define NEW(kind) create(CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define SET(of, name, type, count, values) \
    cudnnBackendSetAttribute(of, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define GET(of, name, type, room, count, values) \
    cudnnBackendGetAttribute(of, CUDNN_ATTR_##name, CUDNN_TYPE_##type, room, count, values)
#define LIST(...) ((int64_t[]){__VA_ARGS__})
#define GIVE(of, name, type, ...) \
    assert_ok(SET(of, name, type, sizeof LIST(__VA_ARGS__) / sizeof(int64_t), LIST(__VA_ARGS__)))
#define GIVE_PART(of, name, part) GIVE(of, name, BACKEND_DESCRIPTOR, (intptr_t)(part))
#define assert_bad(call) assert_int_equal((call), CUDNN_STATUS_BAD_PARAM)
#define RULE_TEST(test) cmocka_unit_test_setup_teardown(test, start, end)

typedef cudnnBackendDescriptor_t descriptor;

enum {
    CHANNELS = 4,
    ROOM = 64,
};

static cudnnHandle_t handle;
static descriptor made[512];
static size_t made_count;
static void *operands[3], *workspace;

static descriptor create(cudnnBackendDescriptorType_t kind)
{
    assert_true(made_count < sizeof made / sizeof *made);
    assert_ok(cudnnBackendCreateDescriptor(kind, &made[made_count]));
    return made[made_count++];
}

static void destroy_all_but(descriptor kept)
{
    while (made_count)
        if (made[--made_count] != kept)
            assert_ok(cudnnBackendDestroyDescriptor(made[made_count]));
    if (kept)
        made[made_count++] = kept;
}

static descriptor finalised(descriptor given)
{
    assert_ok(cudnnBackendFinalize(given));
    return given;
}

static descriptor square(int64_t uid, int64_t side)
{
    descriptor tensor = NEW(TENSOR);
    GIVE(tensor, TENSOR_DATA_TYPE, DATA_TYPE, CUDNN_DATA_FLOAT);
    GIVE(tensor, TENSOR_DIMENSIONS, INT64, side, side, 1, 1);
    GIVE(tensor, TENSOR_STRIDES, INT64, side, 1, 1, 1);
    GIVE(tensor, TENSOR_UNIQUE_ID, INT64, uid);
    GIVE(tensor, TENSOR_BYTE_ALIGNMENT, INT64, 16);
    return tensor;
}

/* Over single pixels, so it is a product of matrices. */
static descriptor convolution(int64_t output_side)
{
    descriptor how = NEW(CONVOLUTION), operation = NEW(OPERATION_CONVOLUTION_FORWARD);
    GIVE(how, CONVOLUTION_COMP_TYPE, DATA_TYPE, CUDNN_DATA_FLOAT);
    GIVE(how, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
    GIVE(how, CONVOLUTION_SPATIAL_DIMS, INT64, 2);
    GIVE(how, CONVOLUTION_DILATIONS, INT64, 1, 1);
    GIVE(how, CONVOLUTION_FILTER_STRIDES, INT64, 1, 1);
    GIVE(how, CONVOLUTION_PRE_PADDINGS, INT64, 0, 0);
    GIVE(how, CONVOLUTION_POST_PADDINGS, INT64, 0, 0);
    descriptor x = square(1, CHANNELS), w = square(2, CHANNELS), y = square(3, output_side);
    assert_ok(cudnnBackendFinalize(x) | cudnnBackendFinalize(w) | cudnnBackendFinalize(y) |
              cudnnBackendFinalize(how));
    GIVE_PART(operation, OPERATION_CONVOLUTION_FORWARD_X, x);
    GIVE_PART(operation, OPERATION_CONVOLUTION_FORWARD_W, w);
    GIVE_PART(operation, OPERATION_CONVOLUTION_FORWARD_Y, y);
    GIVE_PART(operation, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, how);
    return operation;
}

static descriptor new_graph(void)
{
    descriptor operation = finalised(convolution(CHANNELS)), graph = NEW(OPERATIONGRAPH);
    GIVE_PART(graph, OPERATIONGRAPH_OPS, operation);
    GIVE(graph, OPERATIONGRAPH_HANDLE, HANDLE, (intptr_t)handle);
    return finalised(graph);
}

static int64_t suggest(descriptor graph, descriptor configurations[ROOM])
{
    descriptor heuristics = NEW(ENGINEHEUR);
    GIVE_PART(heuristics, ENGINEHEUR_OPERATION_GRAPH, graph);
    GIVE(heuristics, ENGINEHEUR_MODE, HEUR_MODE, CUDNN_HEUR_MODE_A);
    finalised(heuristics);
    for (int i = 0; i < ROOM; i++)
        configurations[i] = NEW(ENGINECFG);
    int64_t count;
    assert_ok(
        GET(heuristics, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, ROOM, &count, configurations));
    assert_in_range(count, 1, ROOM);
    return count;
}

static descriptor plan_of(descriptor configuration)
{
    descriptor plan = NEW(EXECUTION_PLAN);
    GIVE(plan, EXECUTION_PLAN_HANDLE, HANDLE, (intptr_t)handle);
    GIVE_PART(plan, EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    int64_t size;
    assert_ok(GET(finalised(plan), EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, NULL, &size));
    assert_in_range(size, 0, MEBIBYTE);
    observe(size);
    return plan;
}

static descriptor best_plan(void)
{
    descriptor configurations[ROOM];
    suggest(new_graph(), configurations);
    return plan_of(configurations[0]);
}

static cudnnStatus_t execute(descriptor plan, int64_t count, const int64_t *uids, void **pointers)
{
    descriptor pack = NEW(VARIANT_PACK);
    assert_ok(SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, count, uids));
    assert_ok(SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, pointers));
    assert_ok(SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace));
    return cudnnBackendExecute(handle, plan, finalised(pack));
}

static void check_plan(descriptor plan)
{
    float values[CHANNELS * CHANNELS] = {0};
    device_write(operands[2], values, sizeof values);
    assert_ok(execute(plan, 3, LIST(1, 2, 3), operands));
    device_read(values, operands[2], sizeof values);
    /* Row 1 of the input, times row 2 of the filter. */
    assert_computed((uint64_t)values[CHANNELS + 2], 4 * 8 + 5 * 9 + 6 * 10 + 7 * 11);
}

static int start(void **state)
{
    (void)state;
    float values[CHANNELS * CHANNELS];
    for (int i = 0; i < CHANNELS * CHANNELS; i++)
        values[i] = (float)i;
    for (int i = 0; i < 3; i++)
        operands[i] = device_copy_of(values, sizeof values);
    workspace = device_alloc(MEBIBYTE);
    return cudnnCreate(&handle);
}

static int end(void **state)
{
    (void)state;
    destroy_all_but(NULL);
    for (int i = 0; i < 3; i++)
        device_free(operands[i]);
    device_free(workspace);
    return cudnnDestroy(handle);
}

static void an_attribute_needs_its_own_descriptor_type_and_count(void **state)
{
    (void)state;
    descriptor tensor = NEW(TENSOR);
    assert_bad(SET(tensor, TENSOR_UNIQUE_ID, INT64, 1, NULL));
    assert_bad(SET(tensor, TENSOR_UNIQUE_ID, INT64, 2, LIST(1, 2)));
    assert_bad(SET(tensor, TENSOR_UNIQUE_ID, INT64, 0, LIST(1)));
    assert_bad(SET(tensor, TENSOR_UNIQUE_ID, INT64, -1, LIST(1)));
    assert_bad(SET(tensor, POINTWISE_AXIS, INT64, 1, LIST(1)));
    assert_int_equal(SET(tensor, TENSOR_UNIQUE_ID, FLOAT, 1, LIST(1)),
                     CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE);
    assert_bad(SET(NEW(ENGINECFG), ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, LIST(0)));
    assert_int_equal(SET(NULL, TENSOR_UNIQUE_ID, INT64, 1, LIST(1)),
                     CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    assert_int_equal(cudnnBackendFinalize(NULL), CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    assert_int_equal(cudnnBackendDestroyDescriptor(NULL), CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
}

static void a_descriptor_is_written_until_it_is_finalised_and_then_read(void **state)
{
    (void)state;
    descriptor tensor = square(1, 5);
    int64_t count, values[4] = {0};
    assert_int_equal(GET(tensor, TENSOR_UNIQUE_ID, INT64, 1, &count, values),
                     CUDNN_STATUS_NOT_INITIALIZED);
    GIVE(tensor, TENSOR_UNIQUE_ID, INT64, 9);
    assert_bad(cudnnBackendFinalize(finalised(tensor)));
    assert_bad(SET(tensor, TENSOR_UNIQUE_ID, INT64, 1, LIST(1)));
    assert_ok(GET(tensor, TENSOR_UNIQUE_ID, INT64, 1, NULL, values));
    assert_int_equal(values[0], 9);
    assert_ok(GET(tensor, TENSOR_DIMENSIONS, INT64, 0, &count, NULL));
    assert_int_equal(count, 4);
    assert_ok(GET(tensor, TENSOR_DIMENSIONS, INT64, 2, &count, values));
    assert_int_equal(count, 2);
    assert_memory_equal(values, LIST(5, 5, 0, 0), sizeof values);
    assert_bad(GET(tensor, TENSOR_DIMENSIONS, INT64, 4, NULL, NULL));
    assert_bad(GET(tensor, TENSOR_DIMENSIONS, INT64, -1, &count, values));
    assert_ok(cudnnBackendInitialize(tensor));
    assert_bad(cudnnBackendFinalize(tensor));
}

static void bad_values_are_refused_when_they_are_finalised(void **state)
{
    (void)state;
    descriptor tensor = square(1, CHANNELS);
    GIVE(tensor, TENSOR_DIMENSIONS, INT64, 4, -4, 1, 1);
    assert_bad(cudnnBackendFinalize(tensor));
    GIVE(tensor, TENSOR_DIMENSIONS, INT64, 4, 4, 1);
    assert_bad(cudnnBackendFinalize(tensor));
    GIVE(tensor, TENSOR_DIMENSIONS, INT64, 4, 4, 1, 1);
    finalised(tensor);
    assert_int_equal(CUDNN_STATUS_CATEGORY(cudnnBackendFinalize(convolution(CHANNELS + 1))),
                     CUDNN_STATUS_BAD_PARAM);
    assert_bad(cudnnBackendFinalize(NEW(CONVOLUTION)));
    assert_bad(cudnnBackendFinalize(NEW(OPERATIONGRAPH)));
    assert_int_equal(cudnnBackendFinalize(NEW(EXECUTION_PLAN)),
                     CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
}

static void observe_engine(descriptor engine)
{
    descriptor knobs[16];
    int64_t count, value;
    int notes[ROOM];
    assert_ok(GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, ROOM, &count, notes));
    for (int64_t i = 0; i < count; i++)
        observe(notes[i]);
    for (int i = 0; i < 16; i++)
        knobs[i] = NEW(KNOB_INFO);
    assert_ok(GET(engine, ENGINE_KNOB_INFO, BACKEND_DESCRIPTOR, 16, &count, knobs));
    for (int64_t i = 0; i < count; i++) {
        assert_ok(GET(knobs[i], KNOB_INFO_MAXIMUM_VALUE, INT64, 1, NULL, &value));
        observe(value);
    }
}

static void a_suggestion_can_be_made_again_from_its_engine_and_knobs(void **state)
{
    (void)state;
    descriptor graph = new_graph(), configurations[ROOM], knobs[ROOM], suggested = NEW(ENGINE);
    observe(suggest(graph, configurations));
    int64_t count, index, engines;
    assert_ok(GET(*configurations, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &count, &suggested));
    assert_ok(GET(suggested, ENGINE_GLOBAL_INDEX, INT64, 1, &count, &index));
    assert_ok(GET(graph, OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, INT64, 1, &count, &engines));
    assert_in_range(index, 0, engines - 1);
    for (int i = 0; i < ROOM; i++)
        knobs[i] = NEW(KNOB_CHOICE);
    assert_ok(
        GET(*configurations, ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, ROOM, &count, knobs));

    descriptor engine = NEW(ENGINE), configuration = NEW(ENGINECFG);
    GIVE_PART(engine, ENGINE_OPERATION_GRAPH, graph);
    GIVE(engine, ENGINE_GLOBAL_INDEX, INT64, index);
    observe_engine(finalised(engine));
    observe_engine(suggested);
    GIVE_PART(configuration, ENGINECFG_ENGINE, engine);
    assert_ok(SET(configuration, ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, count, knobs));
    check_plan(plan_of(finalised(configuration)));

    descriptor absent = NEW(ENGINE);
    GIVE_PART(absent, ENGINE_OPERATION_GRAPH, graph);
    assert_true(SET(absent, ENGINE_GLOBAL_INDEX, INT64, 1, &engines) ||
                cudnnBackendFinalize(absent));
}

static void a_plan_outlives_its_parts_and_its_handle(void **state)
{
    (void)state;
    descriptor plan = best_plan();
    destroy_all_but(plan);
    assert_ok(cudnnDestroy(handle));
    assert_ok(cudnnCreate(&handle));
    check_plan(plan);
}

static void a_plan_can_be_made_and_destroyed_during_a_capture(void **state)
{
    (void)state;
    check_plan(best_plan());
    cudaGraph_t graph;
    assert_ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    best_plan();
    destroy_all_but(NULL);
    assert_ok(cudaStreamEndCapture(stream, &graph));
    assert_ok(cudaGraphDestroy(graph));
    assert_ok(cudaStreamDestroy(stream));
}

static void a_bad_pack_is_refused_by_the_call_itself(void **state)
{
    (void)state;
    descriptor plan = best_plan(), pack = NEW(VARIANT_PACK);
    void *x = operands[0], *w = operands[1], *y = operands[2];
    check_plan(plan);
    assert_bad(execute(plan, 2, LIST(1, 2), operands));
    assert_bad(execute(plan, 3, LIST(1, 2, 3), (void *[]){x, NULL, y}));
    assert_int_equal(execute(plan, 3, LIST(1, 2, 3), (void *[]){(char *)x + 4, w, y}),
                     CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
    assert_ok(execute(plan, 4, LIST(3, 7, 2, 1), (void *[]){y, x, w, x}));
    assert_int_equal(execute(NEW(EXECUTION_PLAN), 3, LIST(1, 2, 3), operands),
                     CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
    assert_bad(cudnnBackendExecute(handle, plan, NULL));
    assert_bad(cudnnBackendExecute(handle, plan, pack));
    GIVE(pack, VARIANT_PACK_UNIQUE_IDS, INT64, 1, 2, 3);
    assert_ok(SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 2, operands));
    assert_bad(cudnnBackendFinalize(pack));
    check_plan(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(an_attribute_needs_its_own_descriptor_type_and_count),
        RULE_TEST(a_descriptor_is_written_until_it_is_finalised_and_then_read),
        RULE_TEST(bad_values_are_refused_when_they_are_finalised),
        RULE_TEST(a_suggestion_can_be_made_again_from_its_engine_and_knobs),
        RULE_TEST(a_plan_outlives_its_parts_and_its_handle),
        RULE_TEST(a_plan_can_be_made_and_destroyed_during_a_capture),
        RULE_TEST(a_bad_pack_is_refused_by_the_call_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
