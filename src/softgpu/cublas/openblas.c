#include "softgpu/cublas/openblas.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

struct openblas openblas;
static struct error load_error;

/*
 * As it loads, OpenBLAS starts a spinning thread for each further core that it may use. The other
 * way to prevent that is setenv, which is unsafe in a process with threads.
 */
static void *open_on_one_core(void)
{
    cpu_set_t all, one;
    int core = sched_getcpu();
    bool narrowed = core >= 0 && sched_getaffinity(0, sizeof all, &all) == 0;
    if (narrowed) {
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (narrowed)
        sched_setaffinity(0, sizeof all, &all);
    return library;
}

static void load(void)
{
    void *library = open_on_one_core();
    if (!library) {
        fail(&load_error, "%s", dlerror());
        return;
    }
    void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
    openblas.sgemm = dlsym(library, "cblas_sgemm");
    openblas.dgemm = dlsym(library, "cblas_dgemm");
    openblas.library = library;
    if (set_threads && openblas.sgemm && openblas.dgemm)
        set_threads(1);
    else
        fail(&load_error, "libopenblas.so.0 was built without CBLAS");
}

bool openblas_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!load_error.text[0])
        return true;
    return fail(error, "cuBLAS needs OpenBLAS: %s. Install it on the host (Debian: libopenblas0)",
                load_error.text);
}

void *openblas_find(const char *name)
{
    char symbol[16] = {(char)tolower(name[0])};
    size_t length = 1;
    for (; length < sizeof symbol - 2 && name[length] && !isupper(name[length]); length++)
        symbol[length] = name[length];
    symbol[length] = '_';
    return dlsym(openblas.library, symbol);
}

#define FOUR(a, i) (a)[i], (a)[(i) + 1], (a)[(i) + 2], (a)[(i) + 3]
#define POINTERS const void *, const void *, const void *, const void *
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type */
#define CALL(type, f, a)                                                                       \
    ((type(*)(POINTERS, POINTERS, POINTERS, POINTERS))(f))(FOUR(a, 0), FOUR(a, 4), FOUR(a, 8), \
                                                           FOUR(a, 12))

void openblas_call(void *function, const void *const arguments[MOST_FORTRAN_ARGUMENTS])
{
    CALL(void, function, arguments);
}

double complex openblas_evaluate(void *function, cudaDataType type,
                                 const void *const arguments[MOST_FORTRAN_ARGUMENTS])
{
    switch (type) {
    case CUDA_R_32F:
        return CALL(float, function, arguments);
    case CUDA_R_64F:
        return CALL(double, function, arguments);
    case CUDA_C_32F:
        return CALL(float complex, function, arguments);
    case CUDA_C_64F:
        return CALL(double complex, function, arguments);
    default:
        return CALL(int, function, arguments);
    }
}
