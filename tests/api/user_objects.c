/* Things that last as long as the graphs that use them. */
#include <unistd.h>

#include "fixture.h"

static atomic_int destructions;

static cudaUserObject_t new_object(unsigned count)
{
    cudaUserObject_t object;
    destructions = 0;
    assert_ok(cudaUserObjectCreate(&object, &destructions, count_call, count,
                                   cudaUserObjectNoDestructorSync));
    return object;
}

static void assert_alive(void)
{
    usleep(20000);
    assert_int_equal(destructions, 0);
}

static void assert_destroyed(void)
{
    for (int waited = 0; !destructions && waited < 20000; waited++)
        usleep(1000);
    assert_int_equal(destructions, 1);
}

/* Of a fill, with the only reference to a new object. */
static cudaGraph_t capture_with_object(void)
{
    enum cudaStreamCaptureStatus capturing;
    cudaGraph_t early, again, graph;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(cudaStreamGetCaptureInfo(stream, &capturing, NULL, &early, NULL, NULL, NULL));
    assert_ok(cudaGraphRetainUserObject(early, new_object(1), 1, cudaGraphUserObjectMove));
    assert_ok(cudaMemsetAsync(words, 1, 4, stream));
    assert_ok(cudaStreamGetCaptureInfo(stream, &capturing, NULL, &again, NULL, NULL, NULL));
    assert_fails(cudaGraphDestroy(early), cudaErrorIllegalState);
    assert_ok(cudaStreamEndCapture(stream, &graph));
    assert_ptr_equal(early, again);
    assert_ptr_equal(early, graph);
    return graph;
}

static void the_last_reference_ends_an_object(void **state)
{
    (void)state;
    cudaGraph_t graph;
    cudaUserObject_t object = new_object(2);
    assert_ok(cudaGraphCreate(&graph, 0));
    assert_ok(cudaUserObjectRetain(object, 3));
    assert_ok(cudaGraphRetainUserObject(graph, object, 2, 0));
    assert_ok(cudaUserObjectRelease(object, 5));
    assert_ok(cudaGraphReleaseUserObject(graph, object, 1));
    assert_alive();
    assert_ok(cudaGraphReleaseUserObject(graph, object, 1));
    assert_destroyed();
    assert_ok(cudaGraphDestroy(graph));
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    cudaUserObject_t object = new_object(1), other;
    assert_fails(cudaUserObjectCreate(&other, NULL, count_call, 1, 0), cudaErrorInvalidValue);
    assert_fails(cudaUserObjectCreate(&other, NULL, count_call, 0, 1), cudaErrorInvalidValue);
    assert_fails(cudaUserObjectCreate(&other, NULL, NULL, 1, 1), cudaErrorInvalidValue);
    assert_fails(cudaUserObjectRetain(object, 0), cudaErrorInvalidValue);
    assert_fails(cudaUserObjectRelease(NULL, 1), cudaErrorInvalidValue);
    assert_fails(cudaGraphRetainUserObject(NULL, object, 1, 0), cudaErrorInvalidValue);
    assert_ok(cudaUserObjectRelease(object, 1));
    assert_destroyed();
}

static void an_object_lasts_until_the_last_launch_is_over(void **state)
{
    (void)state;
    cudaGraph_t graph = capture_with_object();
    cudaGraphExec_t executable;
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    assert_ok(cudaGraphDestroy(graph));
    run_graph(executable);
    assert_alive();
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cudaGraphLaunch(executable, stream));
    assert_ok(cudaGraphExecDestroy(executable));
    assert_alive();
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(stream));
    assert_destroyed();
    assert_int_equal(device_word(words), 0x01010101);
}

static void an_update_takes_the_new_graphs_objects_in_place_of_the_old(void **state)
{
    (void)state;
    cudaGraphExecUpdateResultInfo info;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(cudaMemsetAsync(words, 2, 4, stream));
    cudaGraph_t plain, graph;
    assert_ok(cudaStreamEndCapture(stream, &plain));
    cudaGraphExec_t executable;
    assert_ok(cudaGraphInstantiate(&executable, plain, 0));
    graph = capture_with_object();
    assert_ok(cudaGraphExecUpdate(executable, graph, &info));
    assert_ok(cudaGraphDestroy(graph));
    assert_alive();
    assert_ok(cudaGraphExecUpdate(executable, plain, &info));
    assert_destroyed();
    assert_ok(cudaGraphExecDestroy(executable));
    assert_ok(cudaGraphDestroy(plain));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(the_last_reference_ends_an_object),
        RUNTIME_TEST(bad_arguments_are_refused),
        RUNTIME_TEST(an_object_lasts_until_the_last_launch_is_over),
        RUNTIME_TEST(an_update_takes_the_new_graphs_objects_in_place_of_the_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
