/* cuRAND's host API. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "rand_kernels.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ASSERT_GIVES(generator, ...)                   \
    assert_gives(generator, (uint32_t[]){__VA_ARGS__}, \
                 sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

#define XORWOW CURAND_RNG_PSEUDO_XORWOW
#define MRG CURAND_RNG_PSEUDO_MRG32K3A
#define MTGP CURAND_RNG_PSEUDO_MTGP32
#define TWISTER CURAND_RNG_PSEUDO_MT19937
#define PHILOX CURAND_RNG_PSEUDO_PHILOX4_32_10
#define SOBOL CURAND_RNG_QUASI_SOBOL32
#define SCRAMBLED CURAND_RNG_QUASI_SCRAMBLED_SOBOL32
#define SOBOL_64 CURAND_RNG_QUASI_SOBOL64
#define SCRAMBLED_64 CURAND_RNG_QUASI_SCRAMBLED_SOBOL64

enum {
    SAMPLE = WORD_COUNT / 2, /* doubles that fit in the fixture's words */
    DIMENSIONS = 20000,
};

static const curandRngType_t types[] = {XORWOW, MRG,       MTGP,     TWISTER,     PHILOX,
                                        SOBOL,  SCRAMBLED, SOBOL_64, SCRAMBLED_64};

static curandGenerator_t on_device(curandRngType_t type)
{
    curandGenerator_t generator;
    assert_ok(curandCreateGenerator(&generator, type));
    return generator;
}

static curandGenerator_t on_host(curandRngType_t type)
{
    curandGenerator_t generator;
    assert_ok(curandCreateGeneratorHost(&generator, type));
    return generator;
}

static void assert_device_has(const void *memory, const uint32_t *expected, size_t count)
{
    uint32_t actual[WORD_COUNT];
    device_read(actual, memory, count * sizeof *actual);
    for (size_t i = 0; i < count; i++)
        assert_computed(actual[i], expected[i]);
}

static void assert_gives(curandGenerator_t generator, const uint32_t *expected, size_t count)
{
    assert_ok(curandGenerate(generator, words, count));
    assert_device_has(words, expected, count);
}

static void host_words(curandRngType_t type, uint64_t seed, uint32_t *into, size_t count)
{
    curandGenerator_t generator = on_host(type);
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, seed));
    assert_ok(curandGenerate(generator, into, count));
    assert_ok(curandDestroyGenerator(generator));
}

static void generators_give_their_published_numbers(void **state)
{
    (void)state;
    /* Random123's answer for a key and a counter of 0. */
    curandGenerator_t generator = on_device(PHILOX);
    ASSERT_GIVES(generator, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8);
    assert_ok(curandDestroyGenerator(generator));

    /* The reference program's first, for its default seed. */
    generator = on_device(TWISTER);
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 5489));
    ASSERT_GIVES(generator, 3499211612);
    assert_ok(curandDestroyGenerator(generator));

    generator = on_device(CURAND_RNG_QUASI_DEFAULT);
    assert_ok(curandSetQuasiRandomGeneratorDimensions(generator, 2));
    ASSERT_GIVES(generator, 0, 2u << 30, 3u << 30, 1u << 30, 0, 2u << 30, 1u << 30, 3u << 30);
    assert_ok(curandDestroyGenerator(generator));

    /* L'Ecuyer's first, from his starting value. */
    double first;
    generator = on_device(MRG);
    assert_ok(curandGenerateUniformDouble(generator, (double *)words, 1));
    device_read(&first, words, sizeof first);
    assert_computed(llround(first * 1e9), 127011122);
    assert_ok(curandDestroyGenerator(generator));
}

/* These are what NVIDIA's host generator gives, which takes it seconds. */
static void the_twister_takes_eight_words_from_each_stretch(void **state)
{
    (void)state;
    curandGenerator_t generator = on_device(TWISTER);
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 7));
    ASSERT_GIVES(generator, 327741615, 1887643755, 2243648524, 3028254177, 1190649043, 760090871);
    ASSERT_GIVES(generator, 3236337402, 2893973282, 3849381021, 3935840441, 264802663, 2072823089);
    assert_ok(curandDestroyGenerator(generator));
}

static void the_default_generator_agrees_with_the_device_api(void **state)
{
    (void)state;
    uint32_t expected[64];
    unsigned long long seed = 0x123456789abcdef;
    assert_ok(launch(first_of_subsequences, COUNT_OF(expected), (void *[]){&words, &seed}, 0));
    device_read(expected, words, sizeof expected);
    assert_ok(cudaMemset(words, 0, sizeof expected));
    curandGenerator_t generator = on_device(CURAND_RNG_PSEUDO_DEFAULT);
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, seed));
    assert_gives(generator, expected, COUNT_OF(expected));
    assert_ok(curandDestroyGenerator(generator));
}

enum shape {
    UNIFORM,
    NORMAL,
    LOG_NORMAL,
    POISSON,
};

static const struct distribution {
    enum shape shape;
    bool is_double;
    double mean, variance;
} distributions[] = {
    {UNIFORM, false, 0.5, 1.0 / 12},
    {UNIFORM, true, 0.5, 1.0 / 12},
    {NORMAL, false, 3, 4},
    {NORMAL, true, -3, 0.25},
    {LOG_NORMAL, false, 2.8045, 0.5073},
    {LOG_NORMAL, true, 2.8045, 0.5073},
    {POISSON, false, 3.5, 3.5},
    {POISSON, false, 700, 700},
    {POISSON, false, 90000, 90000},
};

static curandStatus_t generate(curandGenerator_t generator, const struct distribution *d, void *out,
                               size_t count)
{
    double deviation = sqrt(d->variance);
    switch (d->shape) {
    case UNIFORM:
        return d->is_double ? curandGenerateUniformDouble(generator, out, count)
                            : curandGenerateUniform(generator, out, count);
    case NORMAL:
        return d->is_double ? curandGenerateNormalDouble(generator, out, count, d->mean, deviation)
                            : curandGenerateNormal(generator, out, count, d->mean, deviation);
    case LOG_NORMAL:
        return d->is_double ? curandGenerateLogNormalDouble(generator, out, count, 1, 0.25)
                            : curandGenerateLogNormal(generator, out, count, 1, 0.25);
    default:
        return curandGeneratePoisson(generator, out, count, d->mean);
    }
}

static double value_at(const struct distribution *d, const void *values, size_t i)
{
    return d->shape == POISSON ? (double)((const uint32_t *)values)[i]
           : d->is_double      ? ((const double *)values)[i]
                               : ((const float *)values)[i];
}

static void assert_moments(const struct distribution *d, const void *values, size_t count)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = value_at(d, values, i) - d->mean;
        sum += distance;
        squares += distance * distance;
    }
    assert_computed(fabs(sum) < 4 * sqrt(d->variance * count), true);
    assert_computed(fabs(squares / count / d->variance - 1) < 8 / sqrt(count), true);
}

static void every_distribution_has_its_mean_and_variance(void **state)
{
    (void)state;
    double values[SAMPLE];
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        curandGenerator_t generator = on_device(types[t]);
        for (size_t i = 0; i < COUNT_OF(distributions); i++) {
            assert_ok(generate(generator, &distributions[i], words, SAMPLE / 2));
            device_read(values, words, sizeof values);
            assert_moments(&distributions[i], values, SAMPLE / 2);
        }
        assert_ok(curandDestroyGenerator(generator));
    }
}

/* NVIDIA's host generators take seconds to start MT19937, and MRG32k3a in its default ordering. */
static void the_device_and_the_host_give_the_same_values(void **state)
{
    (void)state;
    double expected[SAMPLE], actual[SAMPLE];
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        if (types[t] == TWISTER)
            continue;
        curandGenerator_t both[] = {on_host(types[t]), on_device(types[t])};
        for (size_t i = 0; i < COUNT_OF(both); i++)
            assert_ok(types[t] >= SOBOL
                          ? curandSetQuasiRandomGeneratorDimensions(both[i], 4)
                          : curandSetGeneratorOrdering(both[i], CURAND_ORDERING_PSEUDO_LEGACY));
        for (const struct distribution *d = distributions; d->shape != POISSON; d++) {
            assert_ok(generate(both[0], d, expected, SAMPLE));
            assert_ok(generate(both[1], d, words, SAMPLE));
            device_read(actual, words, sizeof actual);
            for (size_t i = 0; i < SAMPLE; i++)
                assert_computed(fabs(value_at(d, actual, i) - value_at(d, expected, i)) < 1e-3,
                                true);
            observe(llround(1000 * value_at(d, expected, SAMPLE - 1)));
        }
        for (size_t i = 0; i < COUNT_OF(both); i++)
            assert_ok(curandDestroyGenerator(both[i]));
    }
}

static void an_offset_is_a_place_in_the_sequence(void **state)
{
    (void)state;
    static const curandRngType_t movable[] = {XORWOW, PHILOX};
    uint32_t expected[5000];
    for (size_t t = 0; t < COUNT_OF(movable); t++) {
        host_words(movable[t], 9, expected, COUNT_OF(expected));
        curandGenerator_t generator = on_device(movable[t]);
        assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 9));
        assert_ok(curandSetGeneratorOffset(generator, 4093));
        assert_gives(generator, expected + 4093, 7);
        assert_gives(generator, expected + 4100, 900);
        assert_ok(curandSetGeneratorOffset(generator, 0));
        assert_gives(generator, expected, 10);
        assert_ok(curandDestroyGenerator(generator));
    }
}

static void only_another_seed_starts_again(void **state)
{
    (void)state;
    uint32_t expected[20], actual[10];
    host_words(MTGP, 9, expected, COUNT_OF(expected));
    curandGenerator_t generator = on_host(MTGP);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 9));
        assert_ok(curandGenerate(generator, actual, COUNT_OF(actual)));
        assert_memory_equal(actual, expected + i * COUNT_OF(actual), sizeof actual);
    }
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 10));
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 9));
    assert_ok(curandGenerate(generator, actual, COUNT_OF(actual)));
    assert_memory_equal(actual, expected, sizeof actual);
    assert_ok(curandGenerateSeeds(generator));
    assert_ok(curandGenerate(generator, actual, COUNT_OF(actual)));
    assert_memory_equal(actual, expected, sizeof actual);
    assert_ok(curandDestroyGenerator(generator));
}

static void calls_keep_their_order_behind_a_held_stream(void **state)
{
    (void)state;
    enum {
        CALLS = 3,
        EACH = 8
    };
    uint32_t expected[1 + (CALLS + 1) * EACH];
    host_words(XORWOW, 0, expected, COUNT_OF(expected));
    curandGenerator_t generator = on_device(XORWOW);
    assert_gives(generator, expected, 1);
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    gate_await_arrival(&gate);
    for (size_t i = 0; i <= CALLS; i++) {
        assert_ok(curandSetStream(generator, i < CALLS ? stream : other_stream));
        assert_ok(curandGenerate(generator, words + i * EACH, EACH));
    }
    gate_open(&gate);
    assert_ok(curandDestroyGenerator(generator));
    assert_ok(cudaDeviceSynchronize());
    assert_device_has(words, expected + 1, COUNT_OF(expected) - 1);
}

static void *generate_four(void *generator)
{
    return (void *)(uintptr_t)curandGenerate(generator, words, 4);
}

/* Seeding waits for the whole device. The thread that does it has made no other call. */
static void a_thread_that_seeds_holds_up_no_other(void **state)
{
    (void)state;
    uint32_t expected[4];
    host_words(XORWOW, 0, expected, COUNT_OF(expected));
    curandGenerator_t generator = on_device(XORWOW);
    assert_gives(generator, expected, 1);
    assert_ok(curandSetGeneratorOffset(generator, 0));
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    gate_await_arrival(&gate);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, generate_four, generator));
    stall(NULL);
    assert_ok(cudaMemsetAsync(words + COUNT_OF(expected), 0, sizeof *words, other_stream));
    assert_ok(cudaStreamSynchronize(other_stream));
    gate_open(&gate);
    void *status;
    assert_ok(pthread_join(thread, &status));
    assert_null(status);
    assert_device_has(words, expected, COUNT_OF(expected));
    assert_ok(curandDestroyGenerator(generator));
}

static void a_graph_takes_a_generator_that_is_seeded(void **state)
{
    (void)state;
    uint32_t expected[16];
    host_words(XORWOW, 0, expected, COUNT_OF(expected));
    curandGenerator_t generator = on_device(XORWOW);
    assert_ok(curandSetStream(generator, stream));
    assert_ok(curandGenerateSeeds(generator));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(curandGenerate(generator, words, COUNT_OF(expected)));
    cudaGraphExec_t executable = finish_capture(stream);
    assert_words(words, COUNT_OF(expected), 0);
    run_graph(executable);
    assert_device_has(words, expected, COUNT_OF(expected));
    assert_ok(cudaGraphExecDestroy(executable));

    cudaGraph_t graph;
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 1));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(curandGenerate(generator, words, 1), CURAND_STATUS_LAUNCH_FAILURE);
    assert_fails(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    assert_ok(curandDestroyGenerator(generator));
}

static void a_refused_call_says_so_itself_and_takes_no_values(void **state)
{
    (void)state;
    float *floats = (float *)words;
    curandGenerator_t pseudo = on_device(XORWOW), quasi = on_device(SOBOL_64);
    curandGenerator_t twister = on_device(MTGP), none = NULL;
    assert_ok(curandSetQuasiRandomGeneratorDimensions(quasi, 3));
    const struct {
        curandStatus_t status, expected;
    } calls[] = {
        {curandGenerateNormal(pseudo, floats, 3, 0, 1), CURAND_STATUS_LENGTH_NOT_MULTIPLE},
        {curandGenerateNormal(twister, floats, 3, 0, 1), CURAND_STATUS_SUCCESS},
        {curandGenerateUniform(quasi, floats, 4), CURAND_STATUS_LENGTH_NOT_MULTIPLE},
        {curandGenerateLongLong(pseudo, (void *)words, 1), CURAND_STATUS_TYPE_ERROR},
        {curandGenerateLongLong(pseudo, NULL, 0), CURAND_STATUS_SUCCESS},
        {curandGenerate(quasi, words, 3), CURAND_STATUS_TYPE_ERROR},
        {curandGeneratePoisson(pseudo, words, 1, 0), CURAND_STATUS_OUT_OF_RANGE},
        {curandGeneratePoisson(pseudo, words, 1, 400001), CURAND_STATUS_OUT_OF_RANGE},
        {curandSetPseudoRandomGeneratorSeed(quasi, 1), CURAND_STATUS_TYPE_ERROR},
        {curandSetGeneratorOffset(twister, 1), CURAND_STATUS_TYPE_ERROR},
        {curandSetQuasiRandomGeneratorDimensions(pseudo, 1), CURAND_STATUS_TYPE_ERROR},
        {curandSetQuasiRandomGeneratorDimensions(quasi, 0), CURAND_STATUS_OUT_OF_RANGE},
        {curandSetQuasiRandomGeneratorDimensions(quasi, DIMENSIONS + 1),
         CURAND_STATUS_OUT_OF_RANGE},
        {curandSetGeneratorOrdering(twister, CURAND_ORDERING_PSEUDO_SEEDED),
         CURAND_STATUS_OUT_OF_RANGE},
        {curandCreateGenerator(&none, 102), CURAND_STATUS_TYPE_ERROR},
        {curandGenerate(NULL, words, 1), CURAND_STATUS_NOT_INITIALIZED},
        {curandDestroyGenerator(NULL), CURAND_STATUS_NOT_INITIALIZED},
        {curandDestroyDistribution(NULL), CURAND_STATUS_NOT_INITIALIZED},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(calls[i].status, calls[i].expected);
    uint32_t expected[4];
    host_words(XORWOW, 0, expected, COUNT_OF(expected));
    assert_gives(pseudo, expected, COUNT_OF(expected));
    assert_ok(curandDestroyGenerator(pseudo));
    assert_ok(curandDestroyGenerator(quasi));
    assert_ok(curandDestroyGenerator(twister));
}

static void kernels_draw_from_a_poisson_distribution(void **state)
{
    (void)state;
    static const double lambdas[] = {0.5, 100, 1999, 2000, 400000};
    uint32_t values[256];
    curandDiscreteDistribution_t distribution;
    assert_int_equal(curandCreatePoissonDistribution(0, &distribution), CURAND_STATUS_OUT_OF_RANGE);
    for (size_t i = 0; i < COUNT_OF(lambdas); i++) {
        assert_ok(curandCreatePoissonDistribution(lambdas[i], &distribution));
        assert_ok(launch(draw_discrete, COUNT_OF(values), (void *[]){&words, &distribution}, 0));
        device_read(values, words, sizeof values);
        assert_ok(curandDestroyDistribution(distribution));
        assert_moments(&(struct distribution){POISSON, false, lambdas[i], lambdas[i]}, values,
                       COUNT_OF(values));
        if (lambdas[i] >= 2000)
            continue;
        uint32_t expected[COUNT_OF(values)];
        curandGenerator_t generator = on_host(XORWOW);
        assert_ok(curandGeneratePoisson(generator, expected, COUNT_OF(expected), lambdas[i]));
        assert_device_has(words, expected, COUNT_OF(expected));
        assert_ok(curandDestroyGenerator(generator));
    }
}

static void the_tables_make_the_points_of_every_dimension(void **state)
{
    (void)state;
    enum {
        POINTS = 20
    };
    curandDirectionVectors64_t *vectors, *again;
    curandDirectionVectors32_t *narrow;
    unsigned long long *constants, *points = malloc(POINTS * DIMENSIONS * sizeof *points);
    unsigned *narrow_constants;
    assert_ok(curandGetDirectionVectors64(&vectors, CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6));
    assert_ok(curandGetDirectionVectors64(&again, CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6));
    assert_ptr_equal(vectors, again);
    assert_ok(curandGetDirectionVectors32(&narrow, CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6));
    assert_ok(curandGetScrambleConstants64(&constants));
    assert_ok(curandGetScrambleConstants32(&narrow_constants));
    assert_int_equal(curandGetDirectionVectors64(&again, CURAND_DIRECTION_VECTORS_32_JOEKUO6),
                     CURAND_STATUS_OUT_OF_RANGE);

    curandGenerator_t generator = on_host(SCRAMBLED_64);
    assert_ok(curandSetQuasiRandomGeneratorDimensions(generator, DIMENSIONS));
    assert_ok(curandGenerateLongLong(generator, points, POINTS * DIMENSIONS));
    for (size_t d = 0; d < DIMENSIONS; d++) {
        for (unsigned point = 0; point < POINTS; point++) {
            unsigned long long expected = constants[d];
            for (unsigned gray = point ^ point >> 1; gray; gray &= gray - 1)
                expected ^= vectors[d][__builtin_ctz(gray)];
            assert_int_equal(points[d * POINTS + point], expected);
        }
        assert_int_equal(narrow[d][31], vectors[d][31] >> 32);
        assert_int_equal(narrow_constants[d], constants[d] >> 32);
    }
    assert_ok(curandDestroyGenerator(generator));
    free(points);
}

static void one_large_call_on_the_host_is_many_small_ones(void **state)
{
    (void)state;
    enum {
        SMALL = 50001,
        CALLS = 20
    };
    uint32_t *large = malloc(SMALL * CALLS * sizeof *large), *small = malloc(SMALL * sizeof *small);
    host_words(PHILOX, 3, large, SMALL * CALLS);
    curandGenerator_t generator = on_host(PHILOX);
    assert_ok(curandSetPseudoRandomGeneratorSeed(generator, 3));
    for (size_t i = 0; i < CALLS; i++) {
        assert_ok(curandGenerate(generator, small, SMALL));
        assert_memory_equal(small, large + i * SMALL, SMALL * sizeof *small);
    }
    assert_ok(curandDestroyGenerator(generator));
    free(large);
    free(small);
}

static pthread_barrier_t all_ready;

static void *generate_a_megabyte(void *generator)
{
    double *values = malloc(MEBIBYTE);
    pthread_barrier_wait(&all_ready);
    curandStatus_t status =
        curandGenerateNormalDouble(generator, values, MEBIBYTE / sizeof *values, 0, 1);
    free(values);
    return (void *)(uintptr_t)status;
}

static void a_crowd_of_threads_generates_on_the_host_at_once(void **state)
{
    (void)state;
    pthread_t threads[64];
    curandGenerator_t generators[COUNT_OF(threads)];
    assert_ok(pthread_barrier_init(&all_ready, NULL, COUNT_OF(threads)));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        generators[i] = on_host(XORWOW);
        assert_ok(pthread_create(&threads[i], NULL, generate_a_megabyte, generators[i]));
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *status;
        assert_ok(pthread_join(threads[i], &status));
        assert_null(status);
        assert_ok(curandDestroyGenerator(generators[i]));
    }
}

static void the_version_is_its_parts(void **state)
{
    (void)state;
    int version, major, minor, patch;
    assert_ok(curandGetVersion(&version));
    assert_ok(curandGetProperty(MAJOR_VERSION, &major));
    assert_ok(curandGetProperty(MINOR_VERSION, &minor));
    assert_ok(curandGetProperty(PATCH_LEVEL, &patch));
    assert_int_equal(major, 10);
    assert_int_equal(version, major * 1000 + minor * 100 + patch);
    assert_int_equal(curandGetProperty(3, &patch), CURAND_STATUS_OUT_OF_RANGE);
}

static void a_host_generator_outlives_a_reset(void **state)
{
    (void)state;
    uint32_t expected[8], actual[8];
    host_words(XORWOW, 0, expected, COUNT_OF(expected));
    curandGenerator_t generator = on_host(XORWOW);
    assert_ok(curandGenerate(generator, actual, 4));
    assert_ok(cudaDeviceReset());
    assert_ok(curandGenerate(generator, actual + 4, 4));
    assert_memory_equal(actual, expected, sizeof actual);
    assert_ok(curandDestroyGenerator(generator));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(generators_give_their_published_numbers),
        RUNTIME_TEST(the_twister_takes_eight_words_from_each_stretch),
        RUNTIME_TEST(the_default_generator_agrees_with_the_device_api),
        RUNTIME_TEST(every_distribution_has_its_mean_and_variance),
        RUNTIME_TEST(the_device_and_the_host_give_the_same_values),
        RUNTIME_TEST(an_offset_is_a_place_in_the_sequence),
        RUNTIME_TEST(calls_keep_their_order_behind_a_held_stream),
        RUNTIME_TEST(a_thread_that_seeds_holds_up_no_other),
        RUNTIME_TEST(a_graph_takes_a_generator_that_is_seeded),
        RUNTIME_TEST(a_refused_call_says_so_itself_and_takes_no_values),
        RUNTIME_TEST(kernels_draw_from_a_poisson_distribution),
        cmocka_unit_test(only_another_seed_starts_again),
        cmocka_unit_test(the_tables_make_the_points_of_every_dimension),
        cmocka_unit_test(one_large_call_on_the_host_is_many_small_ones),
        cmocka_unit_test(a_crowd_of_threads_generates_on_the_host_at_once),
        cmocka_unit_test(the_version_is_its_parts),
        cmocka_unit_test(a_host_generator_outlives_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
