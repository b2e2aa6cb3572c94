#include "guest/cuda/libraries/arguments.h"

#include "guest/core/report.h"
#include "guest/cuda/registered/registered.h"

static CUresult check_host_data(struct arguments *arguments)
{
    const struct described_call *call = arguments->call;
    uint64_t total = 0;
    for (unsigned i = 0; i < call->parameter_count; i++) {
        const struct described_parameter *parameter = &parameters_of(call)[i];
        bool is_given = arguments->request->words[i];
        if ((parameter->role == ROLE_NEW || parameter->role == ROLE_RESULT) && !is_given)
            return CUDA_ERROR_INVALID_VALUE;
        if (role_in_call(parameter, arguments->device_scalars) != ROLE_HOST ||
            (!is_given && parameter->is_optional))
            continue;
        uint64_t size = parameter_size(parameter, arguments->spans[i]);
        /* Its type is not known, so it cannot be read. */
        if (parameter->role == ROLE_SCALAR && (!size || size > LARGEST_SCALAR))
            return CUDA_ERROR_NOT_SUPPORTED;
        /* A library refuses this, or crashes. */
        if (!is_given && size && !(parameter->role == ROLE_SCALAR && arguments->request->is_empty))
            return CUDA_ERROR_INVALID_VALUE;
        arguments->is_doubtful |= !is_given || arguments->spans[i].is_doubtful;
        arguments->has_outputs |= parameter->is_written;
        arguments->output_size += parameter->is_written ? size : 0;
        total += parameter->role == ROLE_HOST ? size : 0;
    }
    if (total <= MOST_HOST_BYTES)
        return CUDA_SUCCESS;
    report(
        "%s was given more than 1 MiB of host memory, which is vgpu's limit for one call. Divide "
        "the work.",
        call->name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static bool is_plain_operand(const struct described_parameter *parameter, uint64_t address,
                             struct span span)
{
    if (!address)
        return parameter->is_optional;
    span = parameter_span(parameter, span);
    /* The largest power of two that divides an element's size. */
    uint32_t alignment = min_u64(span.element_size & -span.element_size, 16);
    return !span.is_doubtful && !(address & (alignment - 1));
}

CUresult arguments_check(struct arguments *arguments, const struct forwarded *request,
                         bool device_scalars)
{
    const struct described_call *call = &request->library->calls[request->call];
    arguments->request = request;
    arguments->call = call;
    arguments->device_scalars = device_scalars;
    arguments->output_size = 0;
    arguments->has_outputs = false;
    arguments->is_doubtful = !request->is_plain;
    request->library->measurers[call->host_measurer](request->words, arguments->spans);
    CUresult status = check_host_data(arguments);
    if (status != CUDA_SUCCESS)
        return status;
    request->library->measurers[call->device_measurer](request->words, arguments->spans);
    for (unsigned i = 0; i < call->parameter_count; i++)
        if (role_in_call(&parameters_of(call)[i], device_scalars) == ROLE_DEVICE)
            arguments->is_doubtful |=
                !is_plain_operand(&parameters_of(call)[i], request->words[i], arguments->spans[i]);
    return CUDA_SUCCESS;
}

/* Unlike a kernel's arguments, these are known to be pointers. */
static CUresult encode_word(enum role role, uint64_t given, uint64_t *word)
{
    *word = role == ROLE_VALUE || role == ROLE_DEVICE ? given : role == ROLE_HOST && given;
    return role == ROLE_DEVICE && given ? pinned_find_on_device(word) : CUDA_SUCCESS;
}

CUresult arguments_encode(const struct arguments *arguments, struct bytes head,
                          struct buffer *bytes)
{
    const struct described_call *call = arguments->call;
    const uint64_t *given = arguments->request->words;
    uint64_t words[MOST_ARGUMENTS];
    for (unsigned i = 0; i < call->parameter_count; i++) {
        enum role role = role_in_call(&parameters_of(call)[i], arguments->device_scalars);
        CUresult status = encode_word(role, given[i], &words[i]);
        if (status != CUDA_SUCCESS)
            return status;
    }
    bytes->size = 0;
    bool fits = buffer_append(bytes, head.data, head.size) &&
                buffer_append(bytes, words, call->parameter_count * sizeof *words);
    for (unsigned i = 0; i < call->parameter_count && fits; i++) {
        const struct described_parameter *parameter = &parameters_of(call)[i];
        if (parameter->is_read && given[i] &&
            role_in_call(parameter, arguments->device_scalars) == ROLE_HOST)
            fits = buffer_append(bytes, (const void *)given[i],
                                 parameter_size(parameter, arguments->spans[i]));
    }
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult arguments_take_outputs(const struct arguments *arguments, struct bytes outputs,
                                bool succeeded)
{
    if (outputs.size != arguments->output_size)
        return CUDA_ERROR_UNKNOWN;
    struct reader reader = {.next = outputs.data, .left = outputs.size};
    for (unsigned i = 0; i < arguments->call->parameter_count && reader.left; i++) {
        const struct described_parameter *parameter = &parameters_of(arguments->call)[i];
        void *target = (void *)arguments->request->words[i];
        if (!parameter->is_written || (!target && parameter->is_optional) ||
            role_in_call(parameter, arguments->device_scalars) != ROLE_HOST)
            continue;
        uint64_t size = parameter_size(parameter, arguments->spans[i]);
        const void *source = read_in_place(&reader, size);
        if (target && (succeeded || parameter->is_read))
            memcpy(target, source, size);
    }
    return CUDA_SUCCESS;
}
