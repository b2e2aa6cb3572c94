#include "host/worker/libraries/arguments.h"

#include "host/worker/cuda/memory/guest_memory.h"
#include <stdlib.h>

/* Below this, a worker has nothing. */
#define LOWEST_MAPPING GIB

static CUresult take_buffer(struct arguments *arguments, unsigned index, uint64_t size)
{
    arguments->host_size += size;
    if (arguments->host_size > MOST_HOST_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    arguments->words[index] = (uintptr_t)calloc(1, max_u64(size, 1));
    arguments->allocated |= UINT64_C(1) << index;
    return arguments->words[index] ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* A scalar has all of its room whatever its size, as that may rest on a type that is not known. */
static CUresult take_host_data(struct arguments *arguments, struct reader *reader)
{
    const struct described_call *call = arguments->call;
    for (unsigned i = 0, scalars = 0; i < call->parameter_count; i++) {
        const struct described_parameter *parameter = &parameters_of(call)[i];
        if (parameter->role == ROLE_NEW)
            arguments->words[i] = (uintptr_t)&arguments->made;
        bool is_given = arguments->words[i];
        if (role_in_call(parameter, arguments->device_scalars) != ROLE_HOST ||
            (!is_given && parameter->is_optional))
            continue;
        uint64_t size = parameter_size(parameter, arguments->spans[i]);
        CUresult status = CUDA_SUCCESS;
        if (parameter->role == ROLE_HOST)
            status = take_buffer(arguments, i, size);
        else if (parameter->role == ROLE_SCALAR && size <= LARGEST_SCALAR)
            arguments->words[i] =
                (uintptr_t)memset(arguments->scalars[scalars++], 0, LARGEST_SCALAR);
        else
            status = CUDA_ERROR_INVALID_VALUE;
        if (status != CUDA_SUCCESS)
            return status;
        if (is_given && parameter->is_read)
            read_fixed(reader, (void *)arguments->words[i], size);
    }
    return CUDA_SUCCESS;
}

/* A library may copy to or from what it is given, and a copy can reach the worker's own memory. */
static bool is_guests(uint64_t address, struct span bytes)
{
    struct rows rows = rows_packed(address + bytes.start, max_u64(bytes.end - bytes.start, 1), 1);
    return rows_are_guests(&rows);
}

static uint64_t nowhere_like(uint64_t address)
{
    return NOWHERE + address % (4 * KIB);
}

/*
 * An operand that is not the guest's keeps only its alignment. It is not refused, as the library
 * may never touch it: Ollama captures products of made-up addresses, to size a graph.
 */
static CUresult confine(struct arguments *arguments, struct call *call, unsigned index)
{
    const struct described_parameter *parameter = &parameters_of(arguments->call)[index];
    struct span bytes = span_in_bytes(parameter_span(parameter, arguments->spans[index]));
    uint64_t *address = &arguments->words[index];
    if (*address ? is_guests(*address, bytes)
                 : parameter->is_optional || bytes.end <= (int64_t)LOWEST_MAPPING)
        return CUDA_SUCCESS;
    if (parameter->role != ROLE_DEVICE)
        return call_fail(call, CUDA_ERROR_INVALID_VALUE,
                         "%s was given %s at %p, which is not on the device. Check the handle's "
                         "pointer mode.",
                         arguments->call->name, parameter->name, (void *)*address);
    if (arguments->call->kind == CALL_SETTING && !span_is_empty(bytes))
        return call_fail(
            call, CUDA_ERROR_INVALID_VALUE,
            "%s was given %s at %p, which is not on the device. Give it device memory.",
            arguments->call->name, parameter->name, (void *)*address);
    if (bytes.start == -SPAN_LIMIT || bytes.end == SPAN_LIMIT)
        return CUDA_ERROR_INVALID_VALUE;
    *address = nowhere_like(*address);
    return CUDA_SUCCESS;
}

bool operand_confine(uint64_t *address, struct span bytes)
{
    if (!*address || !is_guests(*address, bytes))
        *address = nowhere_like(*address);
    return bytes.start != -SPAN_LIMIT && bytes.end != SPAN_LIMIT;
}

static CUresult confine_all(struct arguments *arguments, struct call *call)
{
    const struct described_call *described = arguments->call;
    arguments->library->measurers[described->device_measurer](arguments->words, arguments->spans);
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; i < described->parameter_count && status == CUDA_SUCCESS; i++)
        if (role_in_call(&parameters_of(described)[i], arguments->device_scalars) == ROLE_DEVICE)
            status = confine(arguments, call, i);
    return status;
}

static void begin(struct arguments *arguments, struct routine routine, bool device_scalars)
{
    arguments->library = routine.library->description;
    arguments->call = routine.call;
    arguments->device_scalars = device_scalars;
    arguments->allocated = arguments->host_size = arguments->made = 0;
}

CUresult arguments_decode(struct arguments *arguments, struct call *call, struct routine routine,
                          bool device_scalars, struct reader *reader)
{
    const struct described_call *described = routine.call;
    begin(arguments, routine, device_scalars);
    read_fixed(reader, arguments->words, described->parameter_count * sizeof(uint64_t));
    arguments->library->measurers[described->host_measurer](arguments->words, arguments->spans);
    CUresult status = take_host_data(arguments, reader);
    if (status != CUDA_SUCCESS)
        return status;
    return read_finish(reader) ? confine_all(arguments, call) : CUDA_ERROR_INVALID_VALUE;
}

CUresult arguments_of_setting(struct arguments *arguments, struct call *call,
                              struct routine setting, const struct settings *settings)
{
    begin(arguments, setting, false);
    memcpy(&arguments->words[1], &settings->words[setting.call->first_word],
           (setting.call->parameter_count - 1) * sizeof(uint64_t));
    return confine_all(arguments, call);
}

void arguments_give(struct arguments *arguments, uint64_t object, uint64_t second, CUstream stream)
{
    for (unsigned i = 0; i < arguments->call->parameter_count; i++) {
        enum role role = parameters_of(arguments->call)[i].role;
        if (role == ROLE_OBJECT || role == ROLE_STREAM)
            arguments->words[i] = role == ROLE_OBJECT ? object : (uintptr_t)stream;
        else if (role == ROLE_SECOND)
            arguments->words[i] = second;
    }
}

bool arguments_take_outputs(const struct arguments *arguments, struct buffer *outputs)
{
    outputs->size = 0;
    for (unsigned i = 0; i < arguments->call->parameter_count; i++) {
        const struct described_parameter *parameter = &parameters_of(arguments->call)[i];
        if (role_in_call(parameter, arguments->device_scalars) == ROLE_HOST &&
            parameter->is_written && arguments->words[i] &&
            !buffer_append(outputs, (const void *)arguments->words[i],
                           parameter_size(parameter, arguments->spans[i])))
            return false;
    }
    return true;
}

void arguments_free(struct arguments *arguments)
{
    for (uint64_t left = arguments->allocated; left; left &= left - 1)
        free((void *)arguments->words[__builtin_ctzll(left)]);
    arguments->allocated = 0;
}
