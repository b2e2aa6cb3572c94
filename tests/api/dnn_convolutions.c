/* cuDNN's convolutions and their gradients, by graphs and by the older calls, against plain loops.
 */
#include <math.h>

#include "dnn_array.h"

enum {
    X,
    W,
    Y,
    Z,
    BIAS,
    OPERANDS
};

struct shape {
    int x[MOST_RANK], w[MOST_RANK];
    int padding[3], strides[3], dilations[3];
    bool is_flipped;
};

static const struct shape plain = {{2, 8, 5, 6}, {8, 8, 3, 3}, {1, 1}, {1, 1}, {1, 1}, false};
static const struct shape shapes[] = {
    {{2, 3, 9, 8}, {4, 3, 3, 2}, {2, 0}, {2, 3}, {1, 1}, true},
    {{2, 6, 7, 9}, {4, 3, 2, 3}, {1, 2}, {1, 1}, {3, 2}, false}, /* in groups */
    {{3, 4, 6, 6}, {8, 1, 3, 3}, {1, 1}, {2, 2}, {1, 1}, false}, /* depthwise */
    {{2, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, {1, 0, 1}, {1, 2, 2}, {1, 1, 1}, false},
    {{1, 31, 17, 19}, {2, 31, 3, 3}, {1, 1}, {1, 1}, {1, 1}, false}, /* more than one tile each way
                                                                      */
};

struct problem {
    struct shape shape;
    int axes, groups;
    struct array *arrays[OPERANDS];
};

static struct problem pose(struct shape shape, cudnnDataType_t type, enum array_layout layout)
{
    struct problem problem = {shape, shape.x[4] ? 3 : 2, shape.x[1] / shape.w[1], {0}};
    int y[MOST_RANK] = {shape.x[0], shape.w[0]};
    for (int i = 0; i < problem.axes; i++) {
        int reach = (shape.w[i + 2] - 1) * shape.dilations[i] + 1;
        y[i + 2] = (shape.x[i + 2] + 2 * shape.padding[i] - reach) / shape.strides[i] + 1;
    }
    problem.arrays[X] = array_create(type, layout, shape.x);
    problem.arrays[W] = array_create(type, layout == WITH_GAPS ? CHANNELS_FIRST : layout, shape.w);
    problem.arrays[Y] = array_create(type, layout, y);
    return problem;
}

/* Each product of an x and a w belongs to a y, and that is all there is to the gradients too. */
static void expect(const struct problem *problem, int result, double alpha, double beta)
{
    const struct shape *shape = &problem->shape;
    struct array *const *arrays = problem->arrays;
    int per_filter = arrays[W]->count / shape->w[0];
    array_scale(arrays[result], beta);
    for (int i = 0; i < arrays[Y]->count * per_filter; i++) {
        int y[MOST_RANK], w[MOST_RANK];
        array_coordinates(arrays[Y], i / per_filter, y);
        array_coordinates(arrays[W], y[1] * per_filter + i % per_filter, w);
        int x[MOST_RANK] = {y[0], w[0] / (shape->w[0] / problem->groups) * shape->w[1] + w[1]};
        for (int axis = 0; axis < problem->axes; axis++) {
            int tap = shape->is_flipped ? shape->w[axis + 2] - 1 - w[axis + 2] : w[axis + 2];
            x[axis + 2] = y[axis + 2] * shape->strides[axis] + tap * shape->dilations[axis] -
                          shape->padding[axis];
        }
        double *values[] = {array_find(arrays[X], x), array_find(arrays[W], w),
                            array_find(arrays[Y], y)};
        if (values[X])
            *values[result] += alpha * *values[(result + 1) % 3] * *values[(result + 2) % 3];
    }
}

static cudnnConvolutionMode_t mode_of(const struct problem *problem)
{
    return problem->shape.is_flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
}

/* The graph API. What a test makes is destroyed once it has run. */
static cudnnBackendDescriptor_t made[64];
static size_t made_count;

#define MAKE(kind) make(CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define SET_ALL(descriptor, name, type, count, values) \
    assert_ok(cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_##type, count, values))
#define SET(descriptor, name, type, T, value) SET_ALL(descriptor, name, type, 1, &(T){value})
#define SET_PART(descriptor, name, part) SET(descriptor, name, BACKEND_DESCRIPTOR, void *, part)

static cudnnBackendDescriptor_t make(cudnnBackendDescriptorType_t type)
{
    assert_ok(cudnnBackendCreateDescriptor(type, &made[made_count]));
    return made[made_count++];
}

static void destroy_made(void)
{
    while (made_count)
        assert_ok(cudnnBackendDestroyDescriptor(made[--made_count]));
}

static cudnnBackendDescriptor_t finalised(cudnnBackendDescriptor_t descriptor)
{
    assert_ok(cudnnBackendFinalize(descriptor));
    return descriptor;
}

static void set_integers(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                         int count, const int *values)
{
    int64_t widened[MOST_RANK];
    for (int i = 0; i < count; i++)
        widened[i] = values[i];
    SET_ALL(descriptor, name, INT64, count, widened);
}

/* An id that is no operand's makes it virtual. */
static cudnnBackendDescriptor_t tensor_like(const struct array *array, int64_t id)
{
    cudnnBackendDescriptor_t tensor = MAKE(TENSOR);
    SET(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, INT64, int64_t, id);
    SET(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, DATA_TYPE, cudnnDataType_t, array->type);
    SET(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INT64, int64_t, 16);
    SET(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, BOOLEAN, bool, id >= OPERANDS);
    set_integers(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, array->rank, array->sizes);
    set_integers(tensor, CUDNN_ATTR_TENSOR_STRIDES, array->rank, array->strides);
    return finalised(tensor);
}

static cudnnBackendDescriptor_t settings_of(const struct problem *problem)
{
    cudnnBackendDescriptor_t settings = MAKE(CONVOLUTION);
    bool is_double = problem->arrays[X]->type == CUDNN_DATA_DOUBLE;
    SET(settings, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t,
        is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
    SET(settings, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, cudnnConvolutionMode_t,
        mode_of(problem));
    SET(settings, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INT64, int64_t, problem->axes);
    set_integers(settings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, problem->axes,
                 problem->shape.padding);
    set_integers(settings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, problem->axes,
                 problem->shape.padding);
    set_integers(settings, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, problem->axes,
                 problem->shape.strides);
    set_integers(settings, CUDNN_ATTR_CONVOLUTION_DILATIONS, problem->axes,
                 problem->shape.dilations);
    return finalised(settings);
}

/* It is not finalised. */
static cudnnBackendDescriptor_t convolution(const struct problem *problem, int result, int64_t y_id,
                                            double alpha, double beta)
{
    static const cudnnBackendDescriptorType_t types[] = {
        [X] = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        [W] = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        [Y] = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR};
    /* Each has the same six attributes, numbered in the same order. */
    static const cudnnBackendAttributeName_t firsts[] = {
        [X] = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        [W] = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        [Y] = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA};
    cudnnBackendDescriptor_t operation = make(types[result]);
    cudnnBackendAttributeName_t name = firsts[result];
    SET(operation, name, DOUBLE, double, alpha);
    SET(operation, name + 1, DOUBLE, double, beta);
    SET_PART(operation, name + 2, settings_of(problem));
    SET_PART(operation, name + 3, tensor_like(problem->arrays[W], W));
    SET_PART(operation, name + 4, tensor_like(problem->arrays[X], X));
    SET_PART(operation, name + 5, tensor_like(problem->arrays[Y], y_id));
    return operation;
}

static cudnnBackendDescriptor_t pointwise(cudnnPointwiseMode_t mode, cudnnBackendDescriptor_t a,
                                          cudnnBackendDescriptor_t b, double b_scale,
                                          cudnnBackendDescriptor_t result)
{
    cudnnBackendDescriptor_t function = MAKE(POINTWISE), operation = MAKE(OPERATION_POINTWISE);
    SET(function, CUDNN_ATTR_POINTWISE_MODE, POINTWISE_MODE, cudnnPointwiseMode_t, mode);
    SET(function, CUDNN_ATTR_POINTWISE_MATH_PREC, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT);
    SET_PART(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finalised(function));
    SET_PART(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, a);
    SET_PART(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (b) {
        SET_PART(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b);
        SET(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, DOUBLE, double, b_scale);
    }
    return finalised(operation);
}

/* The first that can be built, of the engines that are always there to fall back on. */
static cudnnBackendDescriptor_t plan_for(const cudnnBackendDescriptor_t *operations, int count)
{
    cudnnBackendDescriptor_t graph = MAKE(OPERATIONGRAPH), heuristics = MAKE(ENGINEHEUR);
    SET(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, dnn);
    SET_ALL(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, count, operations);
    SET_PART(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalised(graph));
    SET(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, HEUR_MODE, cudnnBackendHeurMode_t,
        CUDNN_HEUR_MODE_FALLBACK);
    cudnnBackendDescriptor_t engines[] = {MAKE(ENGINECFG), MAKE(ENGINECFG), MAKE(ENGINECFG),
                                          MAKE(ENGINECFG)};
    int64_t found;
    assert_ok(cudnnBackendGetAttribute(finalised(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, 4, &found, engines));
    for (int i = 0; i < found && i < 4; i++) {
        cudnnBackendDescriptor_t plan = MAKE(EXECUTION_PLAN);
        SET(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, dnn);
        SET_PART(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engines[i]);
        if (!cudnnBackendFinalize(plan))
            return plan;
    }
    fail_msg("none of %d engines gave a plan", (int)found);
    return NULL;
}

static void *workspace_of(size_t size)
{
    return array_create(CUDNN_DATA_FLOAT, CHANNELS_FIRST, SIZES(1, 1, 1, (int)size / 4 + 1))
        ->device;
}

static cudnnBackendDescriptor_t pack_for(const struct problem *problem,
                                         cudnnBackendDescriptor_t plan)
{
    int64_t ids[OPERANDS], count, size;
    void *pointers[OPERANDS];
    assert_ok(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                       CUDNN_TYPE_INT64, 1, &count, &size));
    for (count = 0; count < OPERANDS && problem->arrays[count]; count++) {
        ids[count] = count;
        pointers[count] = problem->arrays[count]->device;
    }
    cudnnBackendDescriptor_t pack = MAKE(VARIANT_PACK);
    SET_ALL(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, INT64, count, ids);
    SET_ALL(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, pointers);
    SET(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, VOID_PTR, void *, workspace_of((size_t)size));
    return finalised(pack);
}

static void run(const struct problem *problem, const cudnnBackendDescriptor_t *operations,
                int count)
{
    cudnnBackendDescriptor_t plan = plan_for(operations, count);
    assert_ok(cudnnBackendExecute(dnn, plan, pack_for(problem, plan)));
    destroy_made();
}

static void check_graphs(struct shape shape, cudnnDataType_t type, enum array_layout layout,
                         double alpha, double beta)
{
    for (int result = X; result <= Y; result++) {
        struct problem problem = pose(shape, type, layout);
        run(&problem, &(void *){finalised(convolution(&problem, result, Y, alpha, beta))}, 1);
        expect(&problem, result, alpha, beta);
        assert_array(problem.arrays[result], 0);
    }
}

static void graphs_convolve_every_shape_in_three_directions(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        check_graphs(shapes[i], CUDNN_DATA_FLOAT, CHANNELS_FIRST, 2, -1);
}

static void graphs_take_every_type_and_layout(void **state)
{
    (void)state;
    check_graphs(plain, CUDNN_DATA_DOUBLE, CHANNELS_FIRST, 1, 0);
    check_graphs(plain, CUDNN_DATA_HALF, CHANNELS_LAST, 1, 0);
    check_graphs(plain, CUDNN_DATA_BFLOAT16, CHANNELS_LAST, 1, 0);
    check_graphs(plain, CUDNN_DATA_FLOAT, WITH_GAPS, 1, 0);
}

static struct problem pose_fused(double z_scale)
{
    struct problem problem = pose(plain, CUDNN_DATA_FLOAT, CHANNELS_FIRST);
    struct array *y = problem.arrays[Y];
    struct array *z = problem.arrays[Z] = array_create(y->type, CHANNELS_FIRST, y->sizes);
    struct array *bias = problem.arrays[BIAS] =
        array_create(y->type, CHANNELS_FIRST, SIZES(1, y->sizes[1], 1, 1));
    expect(&problem, Y, 1, 0);
    for (int i = 0; i < y->count; i++) {
        double added = z_scale * *array_at(z, i) + *array_at(bias, i / y->strides[1] % bias->count);
        *array_at(y, i) = fmax(*array_at(y, i) + added, 0);
    }
    /* PyTorch passes memory that it has not written for a z that does not count. */
    if (z_scale == 0)
        assert_ok(cudaMemset(z->device, 0xff, z->count * sizeof(float)));
    return problem;
}

static void a_graph_adds_a_tensor_and_a_bias_before_relu(void **state)
{
    (void)state;
    enum {
        CONVOLVED = OPERANDS,
        ADDED,
        BIASED
    };
    for (int z_scale = 0; z_scale <= 2; z_scale += 2) {
        struct problem problem = pose_fused(z_scale);
        const struct array *y = problem.arrays[Y];
        cudnnBackendDescriptor_t operations[] = {
            pointwise(CUDNN_POINTWISE_RELU_FWD, tensor_like(y, BIASED), NULL, 0, tensor_like(y, Y)),
            finalised(convolution(&problem, Y, CONVOLVED, 1, 0)),
            pointwise(CUDNN_POINTWISE_ADD, tensor_like(y, CONVOLVED), tensor_like(y, Z), z_scale,
                      tensor_like(y, ADDED)),
            pointwise(CUDNN_POINTWISE_ADD, tensor_like(y, ADDED),
                      tensor_like(problem.arrays[BIAS], BIAS), 1, tensor_like(y, BIASED)),
        };
        run(&problem, operations, 4);
        assert_array(y, 0);
    }
}

static void a_captured_convolution_outlives_its_plan(void **state)
{
    (void)state;
    struct problem problem = pose(plain, CUDNN_DATA_FLOAT, CHANNELS_FIRST);
    cudnnBackendDescriptor_t plan =
        plan_for(&(void *){finalised(convolution(&problem, Y, Y, 1, 1))}, 1);
    cudnnBackendDescriptor_t pack = pack_for(&problem, plan);
    assert_ok(cudnnSetStream(dnn, stream));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(cudnnBackendExecute(dnn, plan, pack));
    cudaGraphExec_t executable = finish_capture(stream);
    destroy_made();
    assert_array(problem.arrays[Y], 0);
    assert_ok(cudaGraphLaunch(executable, stream));
    run_graph(executable);
    expect(&problem, Y, 2, 1);
    assert_array(problem.arrays[Y], 0);
}

/* The older calls. */
struct older {
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t settings;
};

static struct older describe(const struct problem *problem)
{
    struct older older;
    const struct shape *shape = &problem->shape;
    assert_ok(cudnnCreateFilterDescriptor(&older.filter));
    assert_ok(cudnnSetFilterNdDescriptor(older.filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                                         problem->axes + 2, shape->w));
    assert_ok(cudnnCreateConvolutionDescriptor(&older.settings));
    assert_ok(cudnnSetConvolutionNdDescriptor(older.settings, problem->axes, shape->padding,
                                              shape->strides, shape->dilations, mode_of(problem),
                                              CUDNN_DATA_FLOAT));
    assert_ok(cudnnSetConvolutionGroupCount(older.settings, problem->groups));
    return older;
}

static void forget(struct older older)
{
    assert_ok(cudnnDestroyFilterDescriptor(older.filter));
    assert_ok(cudnnDestroyConvolutionDescriptor(older.settings));
}

/* Algorithm 0 of each direction takes any shape, with no workspace. */
static cudnnStatus_t convolve(const struct problem *problem, int result, float alpha, float beta)
{
    struct older older = describe(problem);
    const struct array *x = problem->arrays[X], *y = problem->arrays[Y];
    void *w = problem->arrays[W]->device;
    cudnnStatus_t status;
    if (result == X)
        status =
            cudnnConvolutionBackwardData(dnn, &alpha, older.filter, w, TENSOR(y), older.settings, 0,
                                         words, WORD_COUNT * sizeof *words, &beta, TENSOR(x));
    else if (result == W)
        status = cudnnConvolutionBackwardFilter(dnn, &alpha, TENSOR(x), TENSOR(y), older.settings,
                                                0, words, WORD_COUNT * sizeof *words, &beta,
                                                older.filter, w);
    else
        status = cudnnConvolutionForward(dnn, &alpha, TENSOR(x), older.filter, w, older.settings, 0,
                                         words, WORD_COUNT * sizeof *words, &beta, TENSOR(y));
    forget(older);
    return status;
}

static void the_older_calls_convolve_in_three_directions(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * 3; i++) {
        struct problem problem = pose(shapes[i / 3], CUDNN_DATA_FLOAT, CHANNELS_FIRST);
        assert_ok(convolve(&problem, i % 3, 2, -1));
        expect(&problem, i % 3, 2, -1);
        assert_array(problem.arrays[i % 3], 0);
    }
}

static void an_older_call_adds_a_tensor_and_a_bias_before_relu(void **state)
{
    (void)state;
    struct problem problem = pose_fused(2);
    struct array *const *arrays = problem.arrays;
    struct older older = describe(&problem);
    cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    cudnnActivationDescriptor_t relu;
    size_t size;
    assert_ok(cudnnCreateActivationDescriptor(&relu));
    assert_ok(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
    assert_ok(cudnnGetConvolutionForwardWorkspaceSize(
        dnn, arrays[X]->shape, older.filter, older.settings, arrays[Y]->shape, algorithm, &size));
    assert_ok(cudnnConvolutionBiasActivationForward(
        dnn, &(float){1}, TENSOR(arrays[X]), older.filter, arrays[W]->device, older.settings,
        algorithm, workspace_of(size), size, &(float){2}, TENSOR(arrays[Z]), TENSOR(arrays[BIAS]),
        relu, TENSOR(arrays[Y])));
    assert_array(arrays[Y], 0);
    assert_ok(cudnnDestroyActivationDescriptor(relu));
    forget(older);
}

static void tensors_that_do_not_belong_together_are_refused(void **state)
{
    (void)state;
    const int wrong[][MOST_RANK] = {{2, 8, 5, 7}, {2, 7, 5, 6}, {3, 8, 5, 6}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        struct problem problem = pose(plain, CUDNN_DATA_FLOAT, CHANNELS_FIRST);
        problem.arrays[Y] = array_create(CUDNN_DATA_FLOAT, CHANNELS_FIRST, wrong[i]);
        assert_int_equal(CUDNN_STATUS_CATEGORY(convolve(&problem, Y, 1, 0)),
                         CUDNN_STATUS_BAD_PARAM);
        assert_array(problem.arrays[Y], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DNN_TEST(graphs_convolve_every_shape_in_three_directions),
        DNN_TEST(graphs_take_every_type_and_layout),
        DNN_TEST(a_graph_adds_a_tensor_and_a_bias_before_relu),
        DNN_TEST(a_captured_convolution_outlives_its_plan),
        DNN_TEST(the_older_calls_convolve_in_three_directions),
        DNN_TEST(an_older_call_adds_a_tensor_and_a_bias_before_relu),
        DNN_TEST(tensors_that_do_not_belong_together_are_refused),
    };
    return cmocka_run_group_tests(tests, create_handle, destroy_handle);
}
