/* Questions about a graph, each on a job's thread. Only numbers go back to the guest. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "generated/api/cudnn/host.h"
#include "host/worker/cudnn/graph_recipe.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/libraries/jobs.h"

/* Descriptors that the library fills in. */
struct parts {
    cudnnBackendDescriptor_t each[DNN_MOST_SUGGESTIONS];
    int64_t made, count;
};

static cudnnStatus_t get_numbers(cudnnBackendDescriptor_t real, int name, struct dnn_answer *answer)
{
    const struct dnn_attribute *attribute = dnn_attribute_find(name, CUDNN_TYPE_DOUBLE);
    int64_t values[DNN_MOST_ANSWERS] = {0}, count = 0;
    int64_t most = (int64_t)min_u64(attribute->most, DNN_MOST_ANSWERS);
    cudnnStatus_t status =
        host_cudnn.cudnnBackendGetAttribute(real, name, attribute->type, most, &count, values);
    answer->count = status ? 0 : (int64_t)min_u64(count, most);
    for (int64_t i = 0; i < answer->count; i++)
        answer->values[i] = dnn_value_read(attribute->type, values, i);
    return status;
}

static cudnnStatus_t get_number(cudnnBackendDescriptor_t real, int name, int64_t *number)
{
    struct dnn_answer answer = {0};
    cudnnStatus_t status = get_numbers(real, name, &answer);
    *number = answer.values[0];
    return status;
}

static cudnnStatus_t get_notes(cudnnBackendDescriptor_t engine, int name, uint64_t *notes)
{
    struct dnn_answer answer;
    cudnnStatus_t status = get_numbers(engine, name, &answer);
    for (int64_t i = 0; i < answer.count; i++)
        *notes |= UINT64_C(1) << (answer.values[i] & 63);
    return status;
}

/* Destroy them whatever this returns. */
static cudnnStatus_t get_parts(cudnnBackendDescriptor_t real, int name, struct parts *parts)
{
    const struct dnn_attribute *attribute = dnn_attribute_find(name, CUDNN_TYPE_BACKEND_DESCRIPTOR);
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    parts->made = parts->count = 0;
    while (!status && parts->made < attribute->most) {
        status = host_cudnn.cudnnBackendCreateDescriptor(
            (cudnnBackendDescriptorType_t)attribute->least, &parts->each[parts->made]);
        parts->made += !status;
    }
    if (!status)
        status = host_cudnn.cudnnBackendGetAttribute(real, name, attribute->type, parts->made,
                                                     &parts->count, parts->each);
    parts->count = status ? 0 : (int64_t)min_u64(parts->count, parts->made);
    return status;
}

static void parts_destroy(const struct parts *parts)
{
    for (int64_t i = 0; i < parts->made; i++)
        host_cudnn.cudnnBackendDestroyDescriptor(parts->each[i]);
}

static bool holds_numbers(const struct built_descriptor *descriptor, int name)
{
    const struct dnn_attribute *attribute = dnn_attribute_find(name, CUDNN_TYPE_DOUBLE);
    return attribute && attribute->owner == descriptor->kind &&
           attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR && attribute->type != CUDNN_TYPE_HANDLE;
}

cudnnStatus_t dnn_graph_ask(cudnnHandle_t handle, const int64_t *recipe, size_t recipe_length,
                            int attribute, struct dnn_answer *answer)
{
    struct built built;
    cudnnStatus_t status = recipe_build(&built, handle, recipe, recipe_length, ANY_PLAIN_KIND);
    if (!status && attribute != DNN_STATUS_ONLY)
        status = holds_numbers(built_last(&built), attribute)
                     ? get_numbers(built_last(&built)->real, attribute, answer)
                     : CUDNN_STATUS_BAD_PARAM;
    dnn_noted(status);
    built_destroy(&built);
    return status;
}

cudnnStatus_t dnn_graph_ask_alone(const int64_t *recipe, size_t recipe_length, int attribute,
                                  struct dnn_answer *answer)
{
    return dnn_graph_ask(NULL, recipe, recipe_length, attribute, answer);
}

static cudnnStatus_t describe_engine(cudnnBackendDescriptor_t configuration,
                                     struct dnn_suggestion *suggestion)
{
    struct parts engines;
    cudnnStatus_t status = get_parts(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, &engines);
    if (!status)
        status = get_number(*engines.each, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, &suggestion->engine);
    if (!status)
        status = get_notes(*engines.each, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                           &suggestion->numerical_notes);
    if (!status)
        status =
            get_notes(*engines.each, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, &suggestion->behaviour_notes);
    parts_destroy(&engines);
    return status;
}

static cudnnStatus_t describe_choices(cudnnBackendDescriptor_t configuration,
                                      struct dnn_suggestion *suggestion)
{
    struct parts knobs;
    cudnnStatus_t status = get_parts(configuration, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, &knobs);
    suggestion->knob_count = knobs.count;
    for (int64_t i = 0; i < knobs.count && !status; i++) {
        status =
            get_number(knobs.each[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, &suggestion->knob_types[i]);
        if (!status)
            status = get_number(knobs.each[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE,
                                &suggestion->knob_values[i]);
        recipe_allow_knob(suggestion->knob_types[i]);
    }
    parts_destroy(&knobs);
    return status;
}

static bool has_products(const struct built *built)
{
    for (const struct built_descriptor *each = built->each; each < built_last(built); each++)
        if (each->kind == DNN_KIND(OPERATION_MATMUL) || each->kind == DNN_KIND(OPERATION_SDPA_FWD))
            return true;
    return false;
}

/* The library compiles attention. Without NVRTC it suggests no engine, and does not say why. */
static cudnnStatus_t check_compiler(void)
{
    char soname[32];
    size_t major = host_cudnn.cudnnGetCudartVersion() / 1000;
    snprintf(soname, sizeof soname, "libnvrtc.so.%zu", major);
    void *compiler = dlopen(soname, RTLD_LAZY);
    if (compiler) {
        dlclose(compiler);
        return CUDNN_STATUS_SUCCESS;
    }
    call_fail(library_job_call(), CUDA_ERROR_NOT_SUPPORTED,
              "cuDNN's attention needs %s, which the host lacks. Install it there with \"sudo apt "
              "install cuda-nvrtc-%zu-%s\", from NVIDIA's repository. Then restart vgpud.",
              soname, major, major == 12 ? "9" : "0");
    return CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t dnn_graph_suggest(cudnnHandle_t handle, const int64_t *recipe, size_t recipe_length,
                                struct dnn_suggestions *suggestions)
{
    /* The library's heuristics of mode B are not safe from two threads. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct built built;
    struct parts found = {0};
    pthread_mutex_lock(&lock);
    cudnnStatus_t status =
        recipe_build(&built, handle, recipe, recipe_length, DNN_KIND(ENGINEHEUR));
    if (!status)
        status = get_parts(built_last(&built)->real, CUDNN_ATTR_ENGINEHEUR_RESULTS, &found);
    pthread_mutex_unlock(&lock);
    if (!status && !found.count && has_products(&built))
        status = check_compiler();
    suggestions->count = found.count;
    for (int64_t i = 0; i < found.count && !status; i++) {
        status = describe_engine(found.each[i], &suggestions->each[i]);
        if (!status)
            status = describe_choices(found.each[i], &suggestions->each[i]);
    }
    dnn_noted(status);
    parts_destroy(&found);
    built_destroy(&built);
    return status;
}

cudnnStatus_t dnn_graph_list_knobs(cudnnHandle_t handle, const int64_t *recipe,
                                   size_t recipe_length, struct dnn_knobs *knobs)
{
    struct built built;
    struct parts found = {0};
    cudnnStatus_t status = recipe_build(&built, handle, recipe, recipe_length, DNN_KIND(ENGINE));
    if (!status)
        status = get_parts(built_last(&built)->real, CUDNN_ATTR_ENGINE_KNOB_INFO, &found);
    knobs->count = found.count;
    for (int64_t i = 0; i < found.count; i++) {
        for (int fact = 0; fact < DNN_KNOB_FACTS && !status; fact++)
            status =
                get_number(found.each[i], CUDNN_ATTR_KNOB_INFO_TYPE + fact, &knobs->facts[i][fact]);
        recipe_allow_knob(knobs->facts[i][DNN_KNOB_TYPE]);
    }
    dnn_noted(status);
    parts_destroy(&found);
    built_destroy(&built);
    return status;
}
