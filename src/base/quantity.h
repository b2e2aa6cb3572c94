/* Sizes, times and counts, as users type them and as they are shown. */
#pragma once

#include "base/error.h"

/* Returned by value, so that a call can be an argument of printf. */
struct quantity_text {
    char text[32];
};

/* Bytes, from "8G", "8gb", "8 GiB", "0.5G" or a plain number. Every unit is binary. */
bool size_parse(const char *text, uint64_t *bytes, struct error *error);

/* Nanoseconds, from "500ms", "1.5s", "2m", "1h" or a plain number of seconds. */
bool duration_parse(const char *text, uint64_t *nanoseconds, struct error *error);

/* A whole number, which the suffix may follow. */
bool count_parse(const char *text, const char *suffix, uint64_t *count, struct error *error);

/* In the largest unit that is no greater, to two decimals at most: "512M", "1.5G", "30s". */
struct quantity_text size_format(uint64_t bytes);
struct quantity_text duration_format(uint64_t nanoseconds);
