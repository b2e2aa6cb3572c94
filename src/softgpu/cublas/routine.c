#include "softgpu/cublas/routine.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/core/variant.h"

struct routine_command {
    struct command command;
    struct routine routine;
    struct scalar scalars[2];
    void *function;
    bool scalars_on_host;
    double taken[ROTATION_LENGTH]; /* then, the operand that goes by the pointer mode */
};

static const struct error no_memory = {"the host has no memory left for a cuBLAS routine"};

const char *by_precision(cudaDataType type, const char *single, const char *double_,
                         const char *single_complex, const char *double_complex)
{
    const struct element *element = element_find(type);
    if (element && element->is_complex)
        return type == CUDA_C_64F ? double_complex : single_complex;
    return type == CUDA_R_64F ? double_ : single;
}

static const void *option_for(const struct routine *routine, char letter)
{
    switch (letter) {
    case 's':
        return &"LR"[routine->side];
    case 'u':
        return &"LU"[routine->fill];
    case 'd':
        return &"NU"[routine->diagonal];
    case 't':
    case 'T':
        return &"NTC"[routine->operations[letter == 'T']];
    case 'm':
        return &routine->m;
    case 'n':
        return &routine->n;
    case 'l':
        return &routine->below;
    case 'h':
        return &routine->above;
    default:
        return &routine->k;
    }
}

void routine_call(const struct routine *routine, const struct instance *instance)
{
    static const int none = 0;
    double complex scalars[2];
    for (int i = 0; i < routine->scalar_count; i++)
        element_put(working_element(element_find(routine->scalars[i].type)), &scalars[i],
                    i ? instance->beta : instance->alpha);

    const void *arguments[MOST_FORTRAN_ARGUMENTS] = {0}, **next = arguments;
    for (const char *letter = routine->arguments; *letter; letter++) {
        if (*letter == 'a' || *letter == 'b') {
            *next++ = &scalars[*letter - 'a'];
        } else if (*letter < '0' + MOST_OPERANDS) {
            *next++ = instance->operands[*letter - '0'].bytes;
            if (!(routine->operands[*letter - '0'].flags & OPERAND_RUN))
                *next++ = &instance->operands[*letter - '0'].leading;
        } else if (*letter == 'k' && instance->alpha == 0) {
            *next++ = &none; /* the factors may be missing */
        } else {
            *next++ = option_for(routine, *letter);
        }
    }
    if (!routine->has_result) {
        openblas_call(instance->function, arguments);
        return;
    }
    const struct element *result = element_find(routine->result.type);
    element_put(result, instance->result,
                openblas_evaluate(instance->function, working_element(result)->type, arguments));
}

void *routine_allocate(const struct instance *instance, size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        context_fault(instance->context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    return memory;
}

static bool is_needed(const struct operand *operand, const struct instance *instance)
{
    return !operand_is_empty(operand) &&
           !((operand->flags & OPERAND_OPTIONAL) && !operand->layout.address) &&
           !((operand->flags & OPERAND_IF_ALPHA) && instance->alpha == 0) &&
           !((operand->flags & OPERAND_IF_BETA) && instance->beta == 0);
}

static bool reach_all(const struct routine_command *queued, uint64_t index,
                      struct instance *instance)
{
    const struct routine *routine = &queued->routine;
    struct context *context = instance->context;
    if (!scalar_read(context, &queued->scalars[0], &instance->alpha) ||
        !scalar_read(context, &queued->scalars[1], &instance->beta))
        return false;
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        const struct operand *operand = &routine->operands[i];
        struct view *view = &instance->operands[i];
        *view = (struct view){NULL, operand->layout.element, operand->layout.leading};
        if (!is_needed(operand, instance))
            continue;
        view->bytes = queued->scalars_on_host && (operand->flags & OPERAND_BY_MODE)
                          ? (uint8_t *)queued->taken
                          : matrices_reach(context, &operand->layout, index,
                                           operand->flags & OPERAND_WRITTEN);
        if (!view->bytes)
            return false;
    }
    if (!routine->has_result)
        return true;
    struct operand result = run_operand(routine->result.type, routine->result.pointer, 1, 0);
    instance->result = matrices_reach(context, &result.layout, 0, true);
    return instance->result;
}

/* False when out of memory. */
static bool compute(const struct routine *routine, const struct instance *in_place)
{
    struct instance gathered = *in_place;
    bool ready = true;
    for (size_t i = 0; i < MOST_OPERANDS && ready; i++) {
        struct view *view = &gathered.operands[i];
        if (view->bytes)
            ready = operand_gather(&routine->operands[i],
                                   routine->name ? working_element(view->element) : view->element,
                                   view);
        else if (routine->operands[i].flags & OPERAND_VECTOR)
            view->leading = 1;
    }
    if (ready)
        (routine->run ? routine->run : routine_call)(routine, &gathered);
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        operand_scatter(&routine->operands[i], gathered.operands[i], in_place->operands[i]);
    return ready;
}

static void run_instances(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    const struct routine_command *queued = job;
    for (uint64_t index = first; index < first + count && !context->stopped; index++) {
        struct instance instance = {.context = context, .function = queued->function};
        if (reach_all(queued, index, &instance) && !compute(&queued->routine, &instance))
            context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    }
}

static void run_routine(const struct command *command, struct context *context)
{
    const struct routine_command *queued = (const struct routine_command *)command;
    pool_run(context, run_instances, queued, (uint64_t)queued->routine.batch);
}

/* A rotation of numbers on the host is made there, in the call. */
static cublasStatus_t run_on_host(const struct routine *routine, void *function)
{
    struct instance instance = {.function = function};
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        const struct matrices *layout = &routine->operands[i].layout;
        instance.operands[i] = (struct view){(uint8_t *)layout->address, layout->element, 1};
    }
    return !function || compute(routine, &instance) ? CUBLAS_STATUS_SUCCESS
                                                    : CUBLAS_STATUS_ALLOC_FAILED;
}

static bool is_valid(const struct routine *routine)
{
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        struct operand operand = routine->operands[i];
        if (operand.flags & OPERAND_ANY_STEP)
            operand.layout.leading = 1;
        if (operand.layout.element && !matrices_are_valid(&operand.layout))
            return false;
    }
    return routine->side <= CUBLAS_SIDE_RIGHT && routine->fill <= CUBLAS_FILL_MODE_UPPER &&
           routine->operations[0] <= CUBLAS_OP_C && routine->operations[1] <= CUBLAS_OP_C &&
           routine->diagonal <= CUBLAS_DIAG_UNIT && routine->batch >= 0;
}

/* By the first operand that it writes. */
static bool writes_nothing(const struct routine *routine)
{
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        if (routine->operands[i].flags & OPERAND_WRITTEN)
            return !routine->batch || operand_is_empty(&routine->operands[i]);
    return !routine->has_result;
}

static bool take_scalars(const struct blas *settings, const struct routine *routine,
                         struct scalar scalars[2])
{
    bool on_host = settings->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    for (int i = 0; i < routine->scalar_count; i++) {
        const void *pointer = routine->scalars[i].pointer;
        if (!pointer && on_host && routine->missing_scalar == MISSING_SCALAR_IS_ZERO)
            continue;
        if ((!pointer && routine->missing_scalar != MISSING_SCALAR_FAULTS) ||
            !scalar_take(settings, element_find(routine->scalars[i].type), pointer, &scalars[i]))
            return false;
    }
    return true;
}

static cublasStatus_t check_operands(const struct routine_command *call)
{
    const struct routine *routine = &call->routine;
    bool multiplies = !scalar_is_known_zero(&call->scalars[0]);
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        const struct operand *operand = &routine->operands[i];
        bool on_host = call->scalars_on_host && (operand->flags & OPERAND_BY_MODE);
        bool is_required =
            on_host || (operand->flags & OPERAND_REQUIRED) ||
            ((operand->flags & OPERAND_FACTOR) && multiplies && !operand_is_empty(operand));
        if ((is_required && !operand->layout.address) ||
            (on_host && !matrices_are_aligned(&operand->layout)))
            return CUBLAS_STATUS_INVALID_VALUE;
        if (routine->checks_late && multiplies && operand->layout.element &&
            !matrices_are_aligned(&operand->layout))
            return CUBLAS_STATUS_NOT_SUPPORTED;
        if (operand->flags & OPERAND_TOO_LARGE)
            return refuse_large_sizes();
    }
    return routine->overlaps_badly ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t find_function(struct routine_command *call)
{
    const char *name = call->routine.name;
    if (call->routine.has_result && call->scalars_on_host) {
        refuse(CUDA_ERROR_NOT_SUPPORTED, "cuBLAS's %s needs device pointer mode here", name);
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (!name || !variant.does_work || (call->function = openblas_find(name)))
        return CUBLAS_STATUS_SUCCESS;
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the host's OpenBLAS has no %s. Install a build that includes LAPACK", name);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

static cublasStatus_t start(const struct blas *settings, struct routine_command *call)
{
    for (size_t i = 0; i < MOST_OPERANDS && call->scalars_on_host; i++) {
        const struct operand *operand = &call->routine.operands[i];
        if (!(operand->flags & OPERAND_BY_MODE))
            continue;
        if (operand->flags & OPERAND_WRITTEN)
            return run_on_host(&call->routine, call->function);
        memcpy(call->taken, (const void *)operand->layout.address,
               (size_t)operand->layout.columns * operand->layout.element->size);
    }
    struct routine_command *queued = command_create(COMMAND_KERNEL, sizeof *queued, run_routine);
    if (queued) {
        call->command = queued->command;
        *queued = *call;
    }
    return blas_submit(settings, (struct command *)queued);
}

cublasStatus_t routine_submit(cublasHandle_t handle, const struct routine *routine)
{
    struct blas settings;
    cublasStatus_t status = blas_settings(handle, &settings);
    if (status)
        return status;
    if (routine->checks_late && (routine->m <= 0 || routine->n <= 0 || !routine->batch))
        return CUBLAS_STATUS_SUCCESS;
    if (!is_valid(routine))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (writes_nothing(routine))
        return CUBLAS_STATUS_SUCCESS;
    if (routine->lacks_kernel)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct routine_command call = {
        .routine = *routine, .scalars_on_host = settings.pointer_mode == CUBLAS_POINTER_MODE_HOST};
    if (!take_scalars(&settings, routine, call.scalars))
        return CUBLAS_STATUS_INVALID_VALUE;
    status = check_operands(&call);
    if (!status)
        status = find_function(&call);
    return status ? status : start(&settings, &call);
}

cublasStatus_t refuse_large_sizes(void)
{
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "this device's cuBLAS takes no size, increment or leading dimension above %d. Split the "
           "call",
           INT_MAX);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t refuse_types(cublasHandle_t handle)
{
    struct blas settings;
    cublasStatus_t status = blas_settings(handle, &settings);
    return status ? status : CUBLAS_STATUS_NOT_SUPPORTED;
}
