/*
 * What every benchmark program shares: its command line, sampling, and output.
 *
 *   bench_TOPIC [--seconds S] [--scale N] [--stay] [NAME...]
 *
 * It takes each measurement that is named, or all of them, and prints a line for each figure:
 * the name, the median, the 99th percentile, the unit and the number of samples, between tabs.
 */
#pragma once

#include <stddef.h>

#include "base/clock.h"
#include "base/util.h"

/* Success is 0 in the runtime, the driver, cuBLAS and most system calls alike. */
#define MUST(call) require((call) == 0, #call)

/* The size of a bulk copy, and of its baselines. */
#define BULK_SIZE (64 * MIB)

struct measurement {
    const char *name;
    void (*take)(const char *name);
};

/* Start it at zero. A report empties it. */
struct samples {
    double *values;
    size_t count, capacity;
    uint64_t started;
};

/* From --scale: how many times its usual amount of work a job does. */
extern unsigned scale;

int measure_main(int argc, char **argv, const struct measurement *measurements, size_t count);

/* Ends the program, naming what failed, unless the condition holds. */
void require(bool condition, const char *what);

/* False in the rehearsal, where a launch completes and its kernel does nothing. */
bool kernels_run(void);

/* False once there are some, and the time for one figure is over. */
bool samples_wanted(struct samples *samples);
void samples_add(struct samples *samples, double value);

/* Samples the step's time in nanoseconds, after a warm-up. */
struct samples time_step(void (*step)(void));

void report(const char *name, struct samples *samples, const char *unit);
void report_value(const char *name, double value, const char *unit);

/* These take times. The percentile of a rate is its slow end. */
void report_time_each(const char *name, struct samples samples, unsigned operations);
void report_rate(const char *name, struct samples samples, uint64_t bytes);

/* From malloc, with every page touched. The bytes differ by position. */
uint8_t *patterned(size_t size);
