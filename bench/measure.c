#include "measure.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

unsigned scale = 1;
static double seconds = 1;

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s failed\n", program_invocation_short_name, what);
    exit(EXIT_FAILURE);
}

bool kernels_run(void)
{
    return !getenv("REHEARSAL");
}

static bool has_lasted(uint64_t started, double duration)
{
    return (double)(clock_now() - started) >= duration * SECOND;
}

bool samples_wanted(struct samples *samples)
{
    if (!samples->started)
        samples->started = clock_now();
    return !samples->count || !has_lasted(samples->started, seconds);
}

void samples_add(struct samples *samples, double value)
{
    if (samples->count == samples->capacity) {
        samples->capacity = 2 * samples->capacity + 1024;
        double *grown = realloc(samples->values, samples->capacity * sizeof *grown);
        require(grown, "making room for samples");
        samples->values = grown;
    }
    samples->values[samples->count++] = value;
}

struct samples time_step(void (*step)(void))
{
    uint64_t started = clock_now();
    do
        step();
    while (!has_lasted(started, seconds / 10));

    struct samples samples = {0};
    while (samples_wanted(&samples)) {
        started = clock_now();
        step();
        samples_add(&samples, (double)(clock_now() - started));
    }
    return samples;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct summary {
    double median, p99;
    size_t count;
};

static struct summary summarise(struct samples *samples)
{
    size_t count = samples->count;
    require(count, "taking a sample");
    qsort(samples->values, count, sizeof *samples->values, compare);
    struct summary summary = {samples->values[count / 2], samples->values[count * 99 / 100], count};
    free(samples->values);
    *samples = (struct samples){0};
    return summary;
}

static void print(const char *name, struct summary summary, const char *unit)
{
    printf("%s\t%.5g\t%.5g\t%s\t%zu\n", name, summary.median, summary.p99, unit, summary.count);
    fflush(stdout);
}

void report(const char *name, struct samples *samples, const char *unit)
{
    print(name, summarise(samples), unit);
}

void report_value(const char *name, double value, const char *unit)
{
    print(name, (struct summary){value, value, 1}, unit);
}

void report_time_each(const char *name, struct samples samples, unsigned operations)
{
    struct summary times = summarise(&samples);
    double divisor = (double)operations * MICROSECOND;
    print(name, (struct summary){times.median / divisor, times.p99 / divisor, times.count}, "us");
}

void report_rate(const char *name, struct samples samples, uint64_t bytes)
{
    struct summary times = summarise(&samples);
    double size = (double)bytes;
    print(name, (struct summary){size / times.median, size / times.p99, times.count}, "GB/s");
}

uint8_t *patterned(size_t size)
{
    uint64_t *words = malloc(align_up(size, sizeof *words));
    require(words, "allocating a buffer");
    for (size_t i = 0; i * sizeof *words < size; i++)
        words[i] = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint8_t *)words;
}

static int usage(const struct measurement *measurements, size_t count)
{
    fprintf(stderr, "usage: %s [--seconds S] [--scale N] [--stay] [NAME...]\nThe names are:",
            program_invocation_short_name);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, " %s", measurements[i].name);
    fprintf(stderr,
            "\n--stay waits for a signal at the end, so that the process can be examined.\n");
    return 2;
}

static bool parse_number(double least, double most, double *value)
{
    char *end;
    *value = strtod(optarg, &end);
    return end != optarg && !*end && *value >= least && *value <= most;
}

static bool parse_options(int argc, char **argv, bool *stay)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, 's'},
                                            {"scale", required_argument, NULL, 'x'},
                                            {"stay", no_argument, NULL, 'w'},
                                            {0}};
    double times = 1;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'w')
            *stay = true;
        else if (!(option == 's' && parse_number(0, 3600, &seconds)) &&
                 !(option == 'x' && parse_number(1, 1000, &times)))
            return false;
    }
    scale = (unsigned)times;
    return true;
}

int measure_main(int argc, char **argv, const struct measurement *measurements, size_t count)
{
    bool stay = false;
    if (!parse_options(argc, argv, &stay))
        return usage(measurements, count);
    for (size_t i = 0; optind == argc && i < count; i++)
        measurements[i].take(measurements[i].name);
    for (int word = optind; word < argc; word++) {
        size_t i = 0;
        while (i < count && strcmp(measurements[i].name, argv[word]) != 0)
            i++;
        if (i == count)
            return usage(measurements, count);
        measurements[i].take(measurements[i].name);
    }
    if (stay) {
        fprintf(stderr, "staying\n");
        pause();
    }
    return EXIT_SUCCESS;
}
