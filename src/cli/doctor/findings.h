/*
 * What the doctor has found. Checks run in processes that may crash or hang, so there is one record
 * in shared memory, which they write in turn and the first process prints. It is never released.
 */
#pragma once

#include <stdatomic.h>

#include "cli/private_server.h"

enum level {
    OK,
    WARNING,
    FAULT,
};

struct finding {
    enum level level;
    char check[16];
    char text[2000];
};

/* What a program's device code has to suit. */
struct host_facts {
    int driver_version;
    unsigned arch, image_kinds;
};

struct findings {
    atomic_uint steps; /* grows as long as nothing hangs */
    char check[16];    /* the one in progress */
    struct private_server server;
    char socket[400]; /* where the libraries connect */
    struct host_facts host;
    char backend[16];  /* empty until the host has answered */
    bool as_it_stands; /* the environment already has vgpu, so "vgpu run" is not assumed */
    unsigned libraries_in_question; /* see host_libraries.h */
    struct error lacks[32];         /* why the host cannot serve each, or empty */
    size_t count;
    struct finding items[256];
};

extern struct findings *findings;

/* A process that is started by exec inherits a descriptor, and attaches to it. */
bool findings_create(struct error *error);
int findings_descriptor(void);
bool findings_attach(int fd);

/* Names the check that the next findings belong to, and gives it the full time to answer. */
void check_begin(const char *check);

/* Returns whether the walk may go on. A warning or a fault names the remedy. */
bool found(enum level level, const char *format, ...) PRINTF_LIKE(2);

bool findings_have_fault(size_t first);

void findings_print(void);
void findings_print_json(void);
