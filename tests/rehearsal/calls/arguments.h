/* Arguments that are plain values or outputs. Each function says what it drew. */
#pragma once

#include <string.h>

#include "step.h"

/* Larger than any memory, and the size that overflows when it is rounded up. */
#define HUGE_SIZE ((int64_t)1 << 46)
#define WRAPPING_SIZE ((int64_t)-1)

struct choices {
    const int64_t *values;
    size_t count;
};

#define CHOICES(...)                                  \
    ((struct choices){(const int64_t[]){__VA_ARGS__}, \
                      sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})
#define GOOD CHOICES
#define BAD CHOICES
#define NEVER_BAD ((struct choices){0})

/* One of the choices, with nothing said. */
int64_t among(struct choices choices);

int64_t said(int64_t number);
int64_t value(struct choices good, struct choices bad);
int64_t between(int64_t first, int64_t last, struct choices bad);

/* Some of the allowed bits, or one that means nothing. */
unsigned flags(unsigned allowed);

/* Gives the step a topic if the condition holds, and passes the number on. */
int64_t topic_if(bool condition, const char *name, int64_t number);

int device(void);

/* A name from the lists, each of which ends with NULL. The bad one may be NULL itself. */
const char *text(const char *const *good, const char *const *bad);
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum shown {
    SHOWN,
    BY_MODEL, /* shown after a ~ */
    HIDDEN,   /* it may differ from one run to the next */
};

/* Room for a result. What is wrong with it is that it is NULL. */
void *output(enum shown how, size_t size);
#define OUT(type) ((type *)output(SHOWN, sizeof(type)))
#define OUT_BY_MODEL(type) ((type *)output(BY_MODEL, sizeof(type)))
#define OUT_HIDDEN(type) ((type *)output(HIDDEN, sizeof(type)))

/* Room for flags, of which only these bits are shown. */
unsigned *out_bits(unsigned shown);

/* Room for a result that the function shows, or takes over. */
void *output_for(void (*show)(void *room), size_t size);

/* Room for a pointer to a string. */
const char **out_text(void);

/* The pointer, or NULL if the argument is to go wrong. */
void *or_null(void *pointer);

/* The same pointer, where NVIDIA's libraries crash on NULL. */
void *never_null(const void *pointer);

/* A copy of a struct that lasts for the step, or NULL if the argument is to go wrong. */
#define GIVEN(type, ...) \
    ((type *)or_null(memcpy(scratch(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))))
