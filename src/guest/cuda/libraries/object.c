#include "guest/cuda/libraries/object.h"

#include "guest/cuda/libraries/arguments.h"
#include "guest/cuda/registered/registered.h"

struct library_object *library_object_of(const struct forwarded *request)
{
    const struct described_call *call = &request->library->calls[request->call];
    const void *handle = (void *)request->words[parameter_with_role(call, ROLE_OBJECT)];
    struct library_object *object = object_find(handle, HANDLE_LIBRARY_OBJECT);
    return object && object_serves_as(object->kind, object_kind_of(call)) ? object : NULL;
}

CUresult library_second_of(const struct forwarded *request, struct library_object **second)
{
    const struct described_call *call = &request->library->calls[request->call];
    int place = call->to_second ? parameter_with_role(call, ROLE_SECOND) : -1;
    *second = NULL;
    if (place < 0 || (!request->words[place] && parameters_of(call)[place].is_optional))
        return CUDA_SUCCESS;
    struct library_object *found =
        object_find((void *)request->words[place], HANDLE_LIBRARY_OBJECT);
    if (!found || !object_serves_as(found->kind, second_kind_of(call)))
        return CUDA_ERROR_INVALID_VALUE;
    *second = found;
    return CUDA_SUCCESS;
}

static void clear(struct library_object *object, const struct described_call *setting)
{
    object->settings.given &= ~(UINT64_C(1) << setting->setting);
    object->doubtful_settings &= ~(UINT64_C(1) << setting->setting);
    memset(&object->settings.words[setting->first_word], 0,
           (setting->parameter_count - 1) * sizeof(uint64_t));
    object->settings.words[setting->first_word] = setting->initial;
}

void library_object_begin(struct library_object *object, const struct forwarded *request)
{
    object->kind = object_kind_of(&request->library->calls[request->call]);
    for (unsigned i = 0; i < object->kind->setting_count; i++)
        clear(object, &request->library->calls[object->kind->first_setting + i]);
}

void library_object_set(struct library_object *object, const struct forwarded *request)
{
    const struct described_call *setting = &request->library->calls[request->call];
    clear(object, setting);
    if (setting->clears)
        clear(object, setting - setting->setting + __builtin_ctz(setting->clears));
    object->settings.given |= UINT64_C(1) << setting->setting;
    object->doubtful_settings |= (uint64_t)!request->is_plain << setting->setting;
    for (unsigned i = 1; i < setting->parameter_count; i++)
        if (parameters_of(setting)[i].role == ROLE_STREAM)
            object->stream = (CUstream)request->words[i];
        else
            object->settings.words[setting->first_word + i - 1] = request->words[i];
}

void library_object_recall(const struct library_object *object, const struct forwarded *request)
{
    const struct described_call *setting = &request->library->calls[request->call];
    for (unsigned i = 1; i < setting->parameter_count; i++)
        request->words[i] = parameters_of(setting)[i].role == ROLE_STREAM
                                ? (uintptr_t)object->stream
                                : object->settings.words[setting->first_word + i - 1];
}

CUresult library_object_encode(const struct library_object *object,
                               const struct described_library *library, struct settings *settings)
{
    *settings = object->settings;
    CUresult status = CUDA_SUCCESS;
    for (uint64_t left = settings->given; left && status == CUDA_SUCCESS; left &= left - 1) {
        const struct described_call *setting =
            &library->calls[object->kind->first_setting + __builtin_ctzll(left)];
        for (unsigned i = 1; i < setting->parameter_count && status == CUDA_SUCCESS; i++) {
            uint64_t *word = &settings->words[setting->first_word + i - 1];
            if (parameters_of(setting)[i].role == ROLE_DEVICE && *word)
                status = pinned_find_on_device(word);
        }
    }
    return status;
}
