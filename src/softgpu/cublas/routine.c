#include "softgpu/cublas/routine.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/core/variant.h"

enum {
    /* More than any routine takes: Fortran's may use the room of their letters' hidden lengths. */
    MOST_ARGUMENTS = 16
};

struct routine_command {
    struct command command;
    struct routine routine;
    struct scalar scalars[2];
    void *function;
};

struct operand vector_operand(cudaDataType type, const void *x, int length, int increment,
                              unsigned flags)
{
    int step = increment == INT_MIN ? INT_MAX : abs(increment);
    return matrix_operand(type, x, 1, length, step,
                          flags | OPERAND_VECTOR | (increment < 0 ? OPERAND_REVERSED : 0));
}

struct operand matrix_operand(cudaDataType type, const void *a, int rows, int columns, int leading,
                              unsigned flags)
{
    return (struct operand){{element_find(type), (uintptr_t)a, false, 0, rows, columns, leading},
                            flags};
}

struct operand strided(struct operand operand, long long stride)
{
    operand.layout.stride = stride;
    return operand;
}

struct operand indirect(struct operand operand)
{
    operand.layout.indirect = true;
    return operand;
}

uint8_t *matrix_element(const struct matrices *layout, uint8_t *bytes, int row, int column)
{
    return bytes + ((size_t)column * (size_t)layout->leading + (size_t)row) * layout->element->size;
}

static bool is_empty(const struct operand *operand)
{
    return !operand->layout.rows || !operand->layout.columns;
}

/* OpenBLAS would pass these through buffers of a fixed size, and find their ends in 32 bits. */
static bool needs_packing(const struct operand *operand)
{
    return (operand->flags & OPERAND_VECTOR) &&
           (operand->layout.leading != 1 || (operand->flags & OPERAND_REVERSED));
}

static void move_vector(const struct operand *operand, uint8_t *spread, uint8_t *packed,
                        bool packing)
{
    const struct matrices *layout = &operand->layout;
    size_t size = layout->element->size;
    for (int i = 0; i < layout->columns; i++, packed += size) {
        int place = operand->flags & OPERAND_REVERSED ? layout->columns - 1 - i : i;
        uint8_t *at = matrix_element(layout, spread, 0, place);
        memcpy(packing ? packed : at, packing ? at : packed, size);
    }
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
    default:
        return &routine->k;
    }
}

#define FOUR(a, i) (a)[i], (a)[(i) + 1], (a)[(i) + 2], (a)[(i) + 3]
#define POINTERS const void *, const void *, const void *, const void *
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type */
#define CALL(type, f, a)                                                                       \
    ((type(*)(POINTERS, POINTERS, POINTERS, POINTERS))(f))(FOUR(a, 0), FOUR(a, 4), FOUR(a, 8), \
                                                           FOUR(a, 12))

static double complex call_for_result(void *function, cudaDataType type,
                                      const void *const *arguments)
{
    switch (type) {
    case CUDA_R_32I:
        return CALL(int, function, arguments);
    case CUDA_R_32F:
        return CALL(float, function, arguments);
    case CUDA_R_64F:
        return CALL(double, function, arguments);
    case CUDA_C_32F:
        return CALL(float complex, function, arguments);
    default:
        return CALL(double complex, function, arguments);
    }
}

static void call_openblas(const struct routine_command *queued, const struct instance *instance)
{
    static const int contiguous = 1, none = 0;
    const struct routine *routine = &queued->routine;
    const struct element *scalar = element_find(routine->scalar_type);
    double complex scalars[2];
    element_put(scalar, &scalars[0], instance->alpha);
    element_put(scalar, &scalars[1], instance->beta);

    const void *arguments[MOST_ARGUMENTS] = {0}, **next = arguments;
    for (const char *letter = routine->arguments; *letter; letter++) {
        if (*letter == 'a' || *letter == 'b') {
            *next++ = &scalars[*letter - 'a'];
        } else if (*letter < '0' + MOST_OPERANDS) {
            const struct operand *operand = &routine->operands[*letter - '0'];
            *next++ = instance->operands[*letter - '0'];
            *next++ = operand->flags & OPERAND_VECTOR ? &contiguous : &operand->layout.leading;
        } else if (*letter == 'k' && instance->alpha == 0) {
            *next++ = &none; /* the factors may be missing */
        } else {
            *next++ = option_for(routine, *letter);
        }
    }
    if (routine->has_result)
        element_put(scalar, instance->result,
                    call_for_result(queued->function, scalar->type, arguments));
    else
        CALL(void, queued->function, arguments);
}

static bool is_needed(const struct operand *operand, const struct instance *instance)
{
    return !is_empty(operand) && !((operand->flags & OPERAND_IF_ALPHA) && instance->alpha == 0) &&
           !((operand->flags & OPERAND_IF_BETA) && instance->beta == 0);
}

static bool reach_all(const struct routine_command *queued, struct context *context, uint64_t index,
                      struct instance *instance)
{
    const struct routine *routine = &queued->routine;
    if (!scalar_read(context, &queued->scalars[0], &instance->alpha) ||
        !scalar_read(context, &queued->scalars[1], &instance->beta))
        return false;
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        const struct operand *operand = &routine->operands[i];
        if (!is_needed(operand, instance))
            continue;
        instance->operands[i] =
            matrices_reach(context, &operand->layout, index, operand->flags & OPERAND_WRITTEN);
        if (!instance->operands[i])
            return false;
    }
    if (!routine->has_result)
        return true;
    struct operand result = matrix_operand(routine->scalar_type, routine->result, 1, 1, 1, 0);
    instance->result = matrices_reach(context, &result.layout, 0, true);
    return instance->result;
}

static bool pack(const struct operand *operand, uint8_t **bytes)
{
    uint8_t *packed = calloc((size_t)operand->layout.columns, operand->layout.element->size);
    if (!packed)
        return false;
    move_vector(operand, *bytes, packed, true);
    *bytes = packed;
    return true;
}

static void run_instance(const struct routine_command *queued, struct context *context,
                         uint64_t index)
{
    const struct routine *routine = &queued->routine;
    struct instance in_place = {0};
    if (!reach_all(queued, context, index, &in_place))
        return;
    struct instance packed = in_place;
    bool ready = true;
    for (size_t i = 0; i < MOST_OPERANDS && ready; i++)
        if (packed.operands[i] && needs_packing(&routine->operands[i]))
            ready = pack(&routine->operands[i], &packed.operands[i]);

    static const struct error no_memory = {"the host has no memory left for a cuBLAS routine"};
    if (!ready)
        context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    else if (!routine->prepare || routine->prepare(routine, &packed))
        call_openblas(queued, &packed);

    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        if (packed.operands[i] == in_place.operands[i])
            continue;
        if (routine->operands[i].flags & OPERAND_WRITTEN)
            move_vector(&routine->operands[i], in_place.operands[i], packed.operands[i], false);
        free(packed.operands[i]);
    }
}

static void run_instances(const void *queued, struct context *context, uint64_t first,
                          uint64_t count)
{
    for (uint64_t index = first; index < first + count && !context->stopped; index++)
        run_instance(queued, context, index);
}

static void run_routine(const struct command *command, struct context *context)
{
    const struct routine_command *queued = (const struct routine_command *)command;
    pool_run(context, run_instances, queued, (uint64_t)queued->routine.batch);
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

static bool writes_nothing(const struct routine *routine)
{
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        if ((routine->operands[i].flags & OPERAND_WRITTEN) && !is_empty(&routine->operands[i]))
            return !routine->batch;
    return !routine->has_result;
}

static bool take_scalars(const struct blas *settings, const struct routine *routine,
                         struct scalar scalars[2])
{
    bool on_host = settings->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    for (int i = 0; i < routine->scalar_count; i++) {
        const void *pointer = routine->scalars[i];
        if (!pointer && on_host && routine->missing_scalar == MISSING_SCALAR_IS_ZERO)
            continue;
        if ((!pointer && routine->missing_scalar != MISSING_SCALAR_FAULTS) ||
            !scalar_take(settings, element_find(routine->scalar_type), pointer, &scalars[i]))
            return false;
    }
    return true;
}

static cublasStatus_t check_addresses(const struct routine *routine, const struct scalar *alpha)
{
    bool multiplies = !scalar_is_known_zero(alpha);
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        const struct operand *operand = &routine->operands[i];
        bool is_required = (operand->flags & OPERAND_REQUIRED) ||
                           ((operand->flags & OPERAND_FACTOR) && multiplies && !is_empty(operand));
        if (is_required && !operand->layout.address)
            return CUBLAS_STATUS_INVALID_VALUE;
        if (routine->checks_late && multiplies && !matrices_are_aligned(&operand->layout))
            return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    return routine->overlaps_badly ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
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
    struct scalar scalars[2] = {0};
    if (!take_scalars(&settings, routine, scalars))
        return CUBLAS_STATUS_INVALID_VALUE;
    status = check_addresses(routine, &scalars[0]);
    if (status)
        return status;
    if (routine->has_result && settings.pointer_mode == CUBLAS_POINTER_MODE_HOST) {
        refuse(CUDA_ERROR_NOT_SUPPORTED, "cublas%s needs device pointer mode here", routine->name);
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    bool calls_openblas = routine->arguments && variant.does_work;
    void *function = calls_openblas ? openblas_find(routine->name) : NULL;
    if (calls_openblas && !function) {
        refuse(
            CUDA_ERROR_NOT_SUPPORTED,
            "the host's OpenBLAS has no routine for cublas%s. Install a build that includes LAPACK",
            routine->name);
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }

    struct routine_command *queued = command_create(COMMAND_KERNEL, sizeof *queued, run_routine);
    if (queued)
        *queued =
            (struct routine_command){queued->command, *routine, {scalars[0], scalars[1]}, function};
    return blas_submit(&settings, (struct command *)queued);
}
