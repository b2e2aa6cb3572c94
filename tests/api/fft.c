/* cuFFT on one GPU, against the sum that defines a Fourier transform. */
#include <complex.h>
#include <cufftXt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum {
    ROOM = 2048,     /* numbers, on each side of a small transform */
    PRIME = 10007,   /* so long that it needs a work area */
    UNTOUCHED = -96, /* exact in every format */
};

enum kind {
    C2C,
    R2C,
    C2R
};

static const struct precision {
    cudaDataType real, pair;
    size_t size;
    double error;
} half = {CUDA_R_16F, CUDA_C_16F, 2, 4e-3}, single = {CUDA_R_32F, CUDA_C_32F, 4, 1e-5},
  twice = {CUDA_R_64F, CUDA_C_64F, 8, 1e-13};

struct layout {
    long long embed[3], stride, distance;
};

/* The sizes of a lower rank start with 1s. With no stride, it has cuFFT's basic layout. */
struct problem {
    const struct precision *precision;
    enum kind kind;
    int rank;
    long long n[3], batch;
    bool is_in_place;
    struct layout in, out;
};

/* Of normal numbers and zero. */
static uint16_t half_of(double value)
{
    int exponent;
    double fraction = frexp(fabs(value), &exponent);
    return value ? (value < 0) << 15 | (((exponent + 13) << 10) + (int)(fraction * 2048)) : 0;
}

static double number_at(const struct precision *precision, const void *numbers, size_t index)
{
    if (precision != &half)
        return precision == &single ? ((const float *)numbers)[index]
                                    : ((const double *)numbers)[index];
    unsigned bits = ((const uint16_t *)numbers)[index], exponent = bits >> 10 & 31;
    double size = ldexp((bits & 1023) + (exponent ? 1024 : 0), (int)(exponent + !exponent) - 25);
    return bits >> 15 ? -size : size;
}

static void *upload(const struct precision *precision, const double *values)
{
    union {
        uint16_t halves[ROOM];
        float floats[ROOM];
    } narrow;
    for (size_t i = 0; i < ROOM; i++)
        if (precision == &half)
            narrow.halves[i] = half_of(values[i]);
        else
            narrow.floats[i] = (float)values[i];
    return device_copy_of(precision == &twice ? (const void *)values : &narrow,
                          ROOM * precision->size);
}

/* Where a point's first number is. -1 in the half that a spectrum leaves out. */
static long long place_of(const struct problem *p, bool is_output, long long member,
                          long long point)
{
    bool is_real = p->kind == (is_output ? C2R : R2C);
    long long kept = p->kind == C2C ? p->n[2] : p->n[2] / 2 + 1;
    long long row = !is_real ? kept : p->is_in_place ? 2 * kept : p->n[2];
    struct layout layout = is_output ? p->out : p->in;
    if (!layout.stride)
        layout = (struct layout){{p->n[0], p->n[1], row}, 1, p->n[0] * p->n[1] * row};
    long long z = point % p->n[2], y = point / p->n[2] % p->n[1], x = point / p->n[2] / p->n[1];
    long long place = ((x * layout.embed[1] + y) * layout.embed[2] + z) * layout.stride;
    return !is_real && z >= kept ? -1 : (member * layout.distance + place) * (is_real ? 1 : 2);
}

static double complex model(const struct problem *p, const double complex *signal, long long wave,
                            int direction)
{
    double complex sum = 0;
    for (long long point = 0; point < p->n[0] * p->n[1] * p->n[2]; point++) {
        double turns = 0;
        for (long long axis = 2, j = point, k = wave; axis >= 0;
             j /= p->n[axis], k /= p->n[axis], axis--)
            turns += (double)(j * k % p->n[axis]) / (double)p->n[axis];
        sum += signal[point] * cexp(2 * M_PI * I * direction * turns);
    }
    return sum;
}

static cufftHandle plan_for(struct problem p)
{
    cufftHandle plan;
    size_t work_size;
    int skipped = 3 - p.rank;
    const struct precision *precision = p.precision;
    assert_ok(cufftCreate(&plan));
    assert_ok(cufftXtMakePlanMany(
        plan, p.rank, p.n + skipped, p.in.stride ? p.in.embed + skipped : NULL, p.in.stride,
        p.in.distance, p.kind == R2C ? precision->real : precision->pair,
        p.out.stride ? p.out.embed + skipped : NULL, p.out.stride, p.out.distance,
        p.kind == C2R ? precision->real : precision->pair, p.batch, &work_size, precision->pair));
    observe(work_size);
    return plan;
}

/* For a transform to real numbers, it is the spectrum of a real signal. */
static void fill_input(const struct problem *p, double *input)
{
    long long points = p->n[0] * p->n[1] * p->n[2];
    for (size_t i = 0; i < ROOM; i++)
        input[i] = (double)((int)(i * i * 7 % 31) - 15) / 16;
    for (long long member = 0; p->kind == C2R && member < p->batch; member++) {
        double complex signal[ROOM];
        for (long long point = 0; point < points; point++)
            signal[point] = (double)((member + point * point) % 13 - 6) / 64;
        for (long long point = 0, at; point < points; point++)
            if ((at = place_of(p, false, member, point)) >= 0)
                memcpy(&input[at], &(double complex){model(p, signal, point, CUFFT_FORWARD)},
                       sizeof(double complex));
    }
}

static void expect(const struct problem *p, const double *input, int direction, double *output)
{
    long long points = p->n[0] * p->n[1] * p->n[2];
    for (long long member = 0; member < p->batch; member++) {
        double complex signal[ROOM];
        for (long long point = 0; p->kind != C2R && point < points; point++) {
            const double *at = &input[place_of(p, false, member, point)];
            signal[point] = at[0] + (p->kind == C2C ? at[1] * I : 0);
        }
        for (long long point = 0; point < points; point++) {
            long long at = place_of(p, true, member, point);
            if (p->kind == C2R)
                output[at] = (double)(((member + point * point) % 13 - 6) * points) / 64;
            else if (at >= 0)
                memcpy(&output[at], &(double complex){model(p, signal, point, direction)},
                       sizeof(double complex));
        }
    }
}

/* Destroys the plan. Out of place, all that lies between the results must stay as it was. */
static void assert_solves(cufftHandle plan, struct problem p, int direction)
{
    double input[ROOM], expected[ROOM], actual[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        expected[i] = UNTOUCHED;
    fill_input(&p, input);
    void *from = upload(p.precision, input);
    void *to = p.is_in_place ? from : upload(p.precision, expected);
    assert_ok(cufftXtExec(plan, from, to, direction));
    device_read(actual, to, ROOM * p.precision->size);
    expect(&p, input, direction, expected);
    double allowed = p.precision->error * (double)(p.n[0] * p.n[1] * p.n[2]);
    for (size_t i = 0; i < ROOM; i++)
        if (!p.is_in_place || expected[i] != UNTOUCHED)
            assert_computed(fabs(number_at(p.precision, actual, i) - expected[i]) <= allowed, true);
    assert_ok(cufftDestroy(plan));
    device_free(from);
    if (!p.is_in_place)
        device_free(to);
}

static void every_kind_of_transform_gives_the_sum_that_defines_it(void **state)
{
    (void)state;
    static const struct problem problems[] = {
        {&single, .rank = 1, {1, 1, 64}, 3},
        {&single, .rank = 1, {1, 1, 1}, 2},
        {&twice, .rank = 1, {1, 1, 131}, 2},
        {&half, .rank = 1, {1, 1, 16}, 2},
        {&single, .rank = 2, {1, 6, 5}, 2, .is_in_place = true},
        {&twice, .rank = 3, {3, 4, 6}, 2},
        {&single, .rank = 1, {1, 1, 12}, 3, .in = {{0, 0, 12}, 3, 1}, {{0, 0, 12}, 2, 30}},
        {&twice, .rank = 3, {2, 3, 4}, 2, .in = {{2, 4, 5}, 2, 90}, {{2, 3, 6}, 1, 40}},
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        for (struct problem p = problems[i]; p.kind <= C2R; p.kind++)
            assert_solves(plan_for(p), p,
                          p.kind == C2R || (p.kind == C2C && i % 2) ? CUFFT_INVERSE
                                                                    : CUFFT_FORWARD);
}

static void the_signals_of_a_batch_may_overlap(void **state)
{
    (void)state;
    struct problem frames = {&single,          R2C, 1, {1, 1, 16}, 5, .in = {{0, 0, 16}, 1, 4},
                             {{0, 0, 9}, 1, 9}};
    assert_solves(plan_for(frames), frames, CUFFT_FORWARD);
}

static void each_way_to_plan_means_the_same(void **state)
{
    (void)state;
    cufftHandle plan;
    size_t size;
    struct problem line = {&single, C2C, 1, {1, 1, 8}, .batch = 2};
    struct problem plane = {&single, R2C, 2, {1, 4, 8}, .batch = 1};
    struct problem box = {&twice, C2R, 3, {2, 4, 8}, .batch = 1};
    struct problem spread = {
        &twice, R2C, 2, {1, 4, 8}, 2, .in = {{0, 4, 9}, 2, 80}, {{0, 4, 6}, 3, 90}};
    assert_ok(cufftPlan1d(&plan, 8, CUFFT_C2C, 2));
    assert_solves(plan, line, CUFFT_INVERSE);
    assert_ok(cufftPlan2d(&plan, 4, 8, CUFFT_R2C));
    assert_solves(plan, plane, CUFFT_FORWARD);
    assert_ok(cufftCreate(&plan));
    assert_ok(cufftMakePlan3d(plan, 2, 4, 8, CUFFT_Z2D, &size));
    assert_solves(plan, box, CUFFT_INVERSE);
    assert_ok(cufftPlanMany(&plan, 2, (int[]){4, 8}, (int[]){4, 9}, 2, 80, (int[]){4, 6}, 3, 90,
                            CUFFT_D2Z, 2));
    assert_solves(plan, spread, CUFFT_FORWARD);
    assert_ok(cufftCreate(&plan));
    assert_ok(cufftMakePlanMany64(plan, 1, (long long[]){8}, NULL, 0, 0, NULL, 0, 0, CUFFT_C2C, 2,
                                  &size));
    assert_solves(plan, line, CUFFT_FORWARD);
}

/* A unit at the second place becomes one turn of the circle. */
static void assert_transforms_a_long_signal(cufftHandle plan)
{
    float complex *values = calloc(PRIME, sizeof *values);
    values[1] = 1;
    cufftComplex *signal = device_copy_of(values, PRIME * sizeof *values);
    assert_ok(cufftExecC2C(plan, signal, signal, CUFFT_FORWARD));
    device_read(values, signal, PRIME * sizeof *values);
    for (int i = 0; i < PRIME; i++)
        assert_computed(cabs(values[i] - cexp(-2 * M_PI * I * i / PRIME)) < 1e-5, true);
    device_free(signal);
    free(values);
}

static void a_work_area_is_the_plans_own_or_the_programs(void **state)
{
    (void)state;
    cufftHandle plan;
    size_t estimated, foreseen, made, kept;
    assert_ok(cufftPlan1d(&plan, PRIME, CUFFT_C2C, 1));
    assert_transforms_a_long_signal(plan);
    assert_ok(cufftDestroy(plan));

    assert_ok(cufftCreate(&plan));
    assert_ok(cufftSetAutoAllocation(plan, false));
    assert_ok(cufftEstimate1d(PRIME, CUFFT_C2C, 2, &estimated));
    assert_ok(cufftGetSize1d(plan, PRIME, CUFFT_C2C, 1, &foreseen));
    assert_ok(cufftMakePlan1d(plan, PRIME, CUFFT_C2C, 1, &made));
    assert_ok(cufftGetSize(plan, &kept));
    assert_true(made && made == kept && made <= foreseen && made <= estimated);
    observe(estimated);
    assert_int_equal(cufftXtExec(plan, words, words, CUFFT_FORWARD), CUFFT_NO_WORKSPACE);
    void *area = device_alloc(made);
    assert_ok(cufftSetWorkArea(plan, area));
    assert_transforms_a_long_signal(plan);
    assert_ok(cufftDestroy(plan));
    device_free(area);
}

static void *destroy_plan(void *plan)
{
    *(cufftHandle *)plan = cufftDestroy(*(cufftHandle *)plan);
    return NULL;
}

static void any_thread_gives_back_a_plans_work_area(void **state)
{
    (void)state;
    cufftHandle plan;
    size_t size, before, after, total;
    assert_ok(cufftPlan2d(&plan, 2, 1 << 20, CUFFT_Z2Z));
    assert_ok(cufftGetSize(plan, &size));
    assert_ok(cudaMemGetInfo(&before, &total));
    on_another_thread(destroy_plan, &plan);
    assert_ok(plan);
    assert_ok(cudaMemGetInfo(&after, &total));
    assert_true(size >= MEBIBYTE && after >= before + size);
}

/* There and back multiplies by the length. */
static void a_graph_repeats_transforms_in_their_stream(void **state)
{
    (void)state;
    cufftHandle there, back;
    float values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    cufftReal *signal = (cufftReal *)words;
    cufftComplex *spectrum = (cufftComplex *)words + 8;
    device_write(signal, values, sizeof values);
    assert_ok(cufftPlan1d(&there, 8, CUFFT_R2C, 1));
    assert_ok(cufftPlan1d(&back, 8, CUFFT_C2R, 1));
    assert_ok(cufftSetStream(there, stream));
    assert_ok(cufftSetStream(back, stream));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(cufftExecR2C(there, signal, spectrum));
    assert_ok(cufftExecC2R(back, spectrum, signal));
    cudaGraphExec_t graph = finish_capture(stream);
    run_graph(graph);
    run_graph(graph);
    assert_ok(cudaDeviceSynchronize());
    device_read(values, signal, sizeof values);
    for (int i = 0; i < 8; i++)
        assert_computed(lroundf(values[i]), 64L * (i + 1));
    assert_ok(cudaGraphExecDestroy(graph));
    assert_ok(cufftDestroy(there));
    assert_ok(cufftDestroy(back));
}

static void a_bad_shape_gets_no_plan(void **state)
{
    (void)state;
    cufftHandle plan;
    size_t size;
    int n[] = {8, 8, 8, 8};
    assert_int_equal(cufftPlan1d(&plan, 0, CUFFT_C2C, 1), CUFFT_INVALID_SIZE);
    assert_int_equal(cufftPlan1d(&plan, 8, CUFFT_C2C, -1), CUFFT_INVALID_SIZE);
    assert_int_equal(cufftPlan1d(&plan, 8, 3, 1), CUFFT_INVALID_TYPE);
    assert_int_equal(cufftPlan1d(NULL, 8, CUFFT_C2C, 1), CUFFT_INVALID_VALUE);
    assert_int_equal(cufftPlanMany(&plan, 4, n, NULL, 1, 1, NULL, 1, 1, CUFFT_C2C, 1),
                     CUFFT_INVALID_VALUE);
    assert_int_equal(cufftPlanMany(&plan, 1, n, n, -1, 8, n, 1, 8, CUFFT_C2C, 2),
                     CUFFT_INVALID_VALUE);
    assert_int_equal(cufftPlanMany(&plan, 1, n, n, 1, 8, NULL, 1, 8, CUFFT_C2C, 2),
                     CUFFT_INVALID_VALUE);
    assert_ok(cufftCreate(&plan));
    assert_int_equal(cufftXtMakePlanMany(plan, 1, (long long[]){63}, NULL, 1, 1, CUDA_C_16F, NULL,
                                         1, 1, CUDA_C_16F, 1, &size, CUDA_C_16F),
                     CUFFT_NOT_SUPPORTED);
    assert_int_equal(cufftGetSize(plan, &size), CUFFT_INVALID_PLAN);
    assert_ok(cufftDestroy(plan));
    assert_int_equal(cufftDestroy(plan), CUFFT_INVALID_PLAN);
    assert_ok(cufftDestroy(CUFFT_PLAN_NULL));
}

static void a_refused_transform_says_so_itself_even_after_good_ones(void **state)
{
    (void)state;
    cufftHandle plan;
    size_t size;
    assert_ok(cufftCreate(&plan));
    assert_int_equal(cufftXtExec(plan, words, words, CUFFT_FORWARD), CUFFT_INVALID_PLAN);
    assert_ok(cufftMakePlan1d(plan, 64, CUFFT_R2C, 1, &size));
    assert_int_equal(cufftMakePlan1d(plan, 64, CUFFT_R2C, 1, &size), CUFFT_INVALID_PLAN);
    for (int i = 0; i < 2; i++) {
        assert_ok(cufftXtExec(plan, words, words + 128, CUFFT_FORWARD));
        assert_int_equal(cufftXtExec(plan, words, words + 128, CUFFT_INVERSE), CUFFT_INVALID_VALUE);
        assert_int_equal(cufftXtExec(plan, words + 1, words + 128, CUFFT_FORWARD),
                         CUFFT_INVALID_VALUE);
    }
    assert_ok(cufftDestroy(plan));
}

static void a_property_is_set_before_the_plan_is_made(void **state)
{
    (void)state;
    const cufftProperty patient = NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT;
    cufftHandle plan;
    long long value;
    size_t size;
    assert_ok(cufftCreate(&plan));
    assert_ok(cufftSetPlanPropertyInt64(plan, patient, 5));
    assert_ok(cufftGetPlanPropertyInt64(plan, patient, &value));
    assert_int_equal(value, 1);
    assert_ok(cufftResetPlanProperty(plan, patient));
    assert_ok(cufftGetPlanPropertyInt64(plan, patient, &value));
    assert_int_equal(value, 0);
    assert_int_equal(cufftSetPlanPropertyInt64(plan, 0, 1), CUFFT_INVALID_VALUE);
    assert_ok(cufftMakePlan1d(plan, 64, CUFFT_C2C, 1, &size));
    assert_int_equal(cufftSetPlanPropertyInt64(plan, patient, 1), CUFFT_NOT_SUPPORTED);
    assert_ok(cufftDestroy(plan));
}

static void the_version_is_its_parts(void **state)
{
    (void)state;
    int version, major, minor, patch;
    assert_ok(cufftGetVersion(&version));
    assert_ok(cufftGetProperty(MAJOR_VERSION, &major));
    assert_ok(cufftGetProperty(MINOR_VERSION, &minor));
    assert_ok(cufftGetProperty(PATCH_LEVEL, &patch));
    assert_int_equal(version, 1000 * major + 100 * minor + patch);
    assert_int_equal(major, CUFFT_VER_MAJOR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(every_kind_of_transform_gives_the_sum_that_defines_it),
        RUNTIME_TEST(the_signals_of_a_batch_may_overlap),
        RUNTIME_TEST(each_way_to_plan_means_the_same),
        RUNTIME_TEST(a_work_area_is_the_plans_own_or_the_programs),
        RUNTIME_TEST(any_thread_gives_back_a_plans_work_area),
        RUNTIME_TEST(a_graph_repeats_transforms_in_their_stream),
        RUNTIME_TEST(a_bad_shape_gets_no_plan),
        RUNTIME_TEST(a_refused_transform_says_so_itself_even_after_good_ones),
        RUNTIME_TEST(a_property_is_set_before_the_plan_is_made),
        cmocka_unit_test(the_version_is_its_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
