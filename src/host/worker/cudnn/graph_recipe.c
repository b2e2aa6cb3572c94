#include "host/worker/cudnn/graph_recipe.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "generated/api/cudnn/host.h"
#include "protocol/wire.h"

#define BIT(kind) (UINT64_C(1) << DNN_KIND(kind))
#define COSTLY_KINDS (BIT(ENGINEHEUR) | BIT(EXECUTION_PLAN))
#define SINGLE_KINDS (COSTLY_KINDS | BIT(ENGINE) | BIT(ENGINECFG))
#define GUESTS_KINDS (BIT(VARIANT_PACK) | BIT(KNOB_INFO))

/* One, and one inside its attention. More could nest, and each is copied into its users. */
enum {
    MOST_GRAPHS = 2
};

struct building {
    struct built *built;
    cudnnHandle_t handle;
    struct reader reader;
    uint64_t barred_kinds;
    unsigned graph_count;
};

static _Atomic uint64_t offered_knobs;

void recipe_allow_knob(int64_t type)
{
    if ((uint64_t)type < 64)
        offered_knobs |= UINT64_C(1) << type;
}

static int64_t next_word(struct building *building)
{
    int64_t word = 0;
    read_fixed(&building->reader, &word, sizeof word);
    return word;
}

/* They are numbered in families, a hundred apart. */
static bool is_pointwise_mode(int64_t mode)
{
    static const int families[][2] = {
        {CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_ATAN2},
        {CUDNN_POINTWISE_RELU_FWD, CUDNN_POINTWISE_GELU_APPROX_TANH_FWD},
        {CUDNN_POINTWISE_RELU_BWD, CUDNN_POINTWISE_GELU_APPROX_TANH_BWD},
        {CUDNN_POINTWISE_CMP_EQ, CUDNN_POINTWISE_CMP_LE},
        {CUDNN_POINTWISE_LOGICAL_AND, CUDNN_POINTWISE_LOGICAL_NOT},
        {CUDNN_POINTWISE_GEN_INDEX, CUDNN_POINTWISE_GEN_INDEX},
        {CUDNN_POINTWISE_BINARY_SELECT, CUDNN_POINTWISE_BINARY_SELECT}};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (mode >= families[i][0] && mode <= families[i][1])
            return true;
    return false;
}

static bool is_in_range(const struct dnn_attribute *attribute, int64_t value)
{
    if (attribute->type == CUDNN_TYPE_POINTWISE_MODE)
        return is_pointwise_mode(value);
    if (attribute->type == CUDNN_TYPE_KNOB_TYPE && (uint64_t)value < 64 &&
        offered_knobs >> value & 1)
        return true;
    return value >= attribute->least && value <= attribute->greatest;
}

/* NULL unless the place is that of a finalised descriptor which the attribute can take. */
static cudnnBackendDescriptor_t use_earlier(struct built *built,
                                            const struct dnn_attribute *attribute, int64_t place)
{
    if ((uint64_t)place >= built->count - 1)
        return NULL;
    struct built_descriptor *earlier = &built->each[place];
    if (!dnn_attribute_takes(attribute, earlier->kind) ||
        (earlier->tensor.is_by_value && attribute->use != DNN_SCALAR_OPERAND) ||
        (earlier->tensor.is_ragged && attribute->owner == DNN_KIND(TENSOR)))
        return NULL;
    earlier->tensor.is_written |= attribute->use == DNN_WRITTEN_OPERAND;
    return earlier->real;
}

/* Turns a word of the recipe into what the library takes. */
static bool resolve(struct building *building, const struct dnn_attribute *attribute, int64_t *word)
{
    if (attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        *word = (intptr_t)use_earlier(building->built, attribute, *word);
    else if (attribute->type == CUDNN_TYPE_HANDLE)
        *word = (intptr_t)building->handle;
    else
        return is_in_range(attribute, *word);
    return *word != 0;
}

static cudnnStatus_t set_attribute(struct building *building, struct built_descriptor *descriptor)
{
    int64_t name = next_word(building);
    int64_t type = next_word(building);
    int64_t count = next_word(building);
    const struct dnn_attribute *attribute = dnn_attribute_find(name, type);
    if (!attribute || attribute->owner != descriptor->kind || attribute->type != type ||
        attribute->use >= DNN_ANSWERED || !dnn_attribute_fits(attribute, count))
        return CUDNN_STATUS_BAD_PARAM;
    /* Whole, in case the library counts them by another attribute. */
    int64_t values[DNN_MOST_VALUES] = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t word = next_word(building);
        if (!resolve(building, attribute, &word))
            return CUDNN_STATUS_BAD_PARAM;
        dnn_value_write(attribute->type, values, i, word);
    }
    if (building->reader.failed || !graph_tensor_note(&descriptor->tensor, name, values, count))
        return CUDNN_STATUS_BAD_PARAM;
    return host_cudnn.cudnnBackendSetAttribute(descriptor->real, attribute->name, attribute->type,
                                               count, values);
}

static cudnnStatus_t add_descriptor(struct building *building, int64_t kind)
{
    struct built *built = building->built;
    if (!dnn_kind_is_carried(kind) || building->barred_kinds >> kind & 1)
        return CUDNN_STATUS_BAD_PARAM;
    building->graph_count += kind == DNN_KIND(OPERATIONGRAPH);
    if (built->count == DNN_MOST_DESCRIPTORS || building->graph_count > MOST_GRAPHS)
        return CUDNN_STATUS_NOT_SUPPORTED;
    building->barred_kinds |= SINGLE_KINDS & UINT64_C(1) << kind;
    struct built_descriptor *grown = reallocarray(built->each, built->count + 1, sizeof *grown);
    if (!grown)
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    built->each = grown;
    grown[built->count] = (struct built_descriptor){.kind = kind};
    cudnnStatus_t status = host_cudnn.cudnnBackendCreateDescriptor(
        (cudnnBackendDescriptorType_t)kind, &grown[built->count].real);
    built->count += !status;
    return status;
}

static cudnnStatus_t build_descriptor(struct building *building)
{
    int64_t kind = next_word(building);
    int64_t count = next_word(building);
    cudnnStatus_t status =
        building->reader.failed ? CUDNN_STATUS_BAD_PARAM : add_descriptor(building, kind);
    if (status)
        return status;
    struct built_descriptor *descriptor = &building->built->each[building->built->count - 1];
    for (int64_t i = 0; i < count && !status; i++)
        status = set_attribute(building, descriptor);
    if (!status && kind == DNN_KIND(TENSOR))
        status = graph_tensor_check(&descriptor->tensor);
    return status ? status : host_cudnn.cudnnBackendFinalize(descriptor->real);
}

cudnnStatus_t recipe_build(struct built *built, cudnnHandle_t handle, const int64_t *recipe,
                           size_t length, int last_kind)
{
    uint64_t wanted = last_kind == ANY_PLAIN_KIND ? 0 : UINT64_C(1) << last_kind;
    struct building building = {built,
                                handle,
                                {.next = (const uint8_t *)recipe, .left = length * sizeof *recipe},
                                .barred_kinds = GUESTS_KINDS | (COSTLY_KINDS & ~wanted)};
    *built = (struct built){0};
    cudnnStatus_t status;
    do
        status = build_descriptor(&building);
    while (!status && building.reader.left);
    return !status && wanted && built_last(built)->kind != last_kind ? CUDNN_STATUS_BAD_PARAM
                                                                     : status;
}

void built_destroy(struct built *built)
{
    while (built->count)
        host_cudnn.cudnnBackendDestroyDescriptor(built->each[--built->count].real);
    free(built->each);
    built->each = NULL;
}
