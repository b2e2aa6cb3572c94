#include "host/worker/cublaslt/descriptors.h"

#include "api/cublaslt/known.h"
#include "generated/api/cublaslt/host.h"

cublasStatus_t host_lacks(const struct lt_attribute *attribute)
{
    return (cublasStatus_t)(LT_HOST_LACKS + (attribute - lt_attributes));
}

static cublasStatus_t set(void *made, const struct lt_attribute *attribute, const void *value)
{
    int number = attribute->number;
    size_t size = attribute->size;
    switch (attribute->kind) {
    case LT_OPERATION:
        return host_cublaslt.cublasLtMatmulDescSetAttribute(made, number, value, size);
    case LT_LAYOUT:
        return host_cublaslt.cublasLtMatrixLayoutSetAttribute(made, number, value, size);
    case LT_EMULATION:
        return host_cublaslt.cublasLtEmulationDescSetAttribute(made, number, value, size);
    case LT_PREFERENCE:
        return host_cublaslt.cublasLtMatmulPreferenceSetAttribute(made, number, value, size);
    default:
        return host_cublaslt.cublasLtMatrixTransformDescSetAttribute(made, number, value, size);
    }
}

/* Only those that differ from a new descriptor's, since an older library may lack the others. */
static cublasStatus_t set_changes(void *made, enum lt_kind kind, const void *wanted,
                                  const void *fresh, size_t size)
{
    if (!memcmp(wanted, fresh, size))
        return CUBLAS_STATUS_SUCCESS;
    for (const struct lt_attribute *each = lt_attributes; each < LT_ATTRIBUTES_END; each++) {
        if (each->kind != kind)
            continue;
        const char *value = (const char *)wanted + each->offset;
        if (memcmp(value, (const char *)fresh + each->offset, each->size) != 0 &&
            set(made, each, value))
            return host_lacks(each);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t make_layouts(struct host_descriptors *made, const struct lt_layout *layouts,
                                   size_t count)
{
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    for (size_t i = 0; i < count && !status; i++) {
        const struct lt_layout *wanted = &layouts[i];
        struct lt_layout fresh =
            lt_new_layout(wanted->type, wanted->rows, wanted->columns, wanted->leading);
        status = host_cublaslt.cublasLtMatrixLayoutCreate(&made->layouts[i], fresh.type, fresh.rows,
                                                          fresh.columns, fresh.leading);
        if (!status)
            status = set_changes(made->layouts[i], LT_LAYOUT, wanted, &fresh, sizeof fresh);
    }
    return status;
}

static cublasStatus_t make_emulation(struct host_descriptors *made,
                                     const struct lt_emulation *wanted)
{
    if (!host_cublaslt.cublasLtEmulationDescCreate ||
        !host_cublaslt.cublasLtEmulationDescSetAttribute ||
        !host_cublaslt.cublasLtEmulationDescDestroy)
        return host_lacks(
            lt_attribute_find(LT_OPERATION, CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR));
    struct lt_emulation fresh = lt_new_emulation();
    cublasStatus_t status = host_cublaslt.cublasLtEmulationDescCreate(&made->emulation);
    return status ? status
                  : set_changes(made->emulation, LT_EMULATION, wanted, &fresh, sizeof fresh);
}

cublasStatus_t descriptors_of_product(struct host_descriptors *made,
                                      const struct lt_product *product)
{
    struct lt_operation wanted = product->operation;
    struct lt_operation fresh = lt_new_operation(wanted.compute_type, wanted.scale_type);
    cublasStatus_t status = lt_unknown_in_product(product).status;
    if (!status && wanted.emulation)
        status = make_emulation(made, &product->emulation);
    wanted.emulation = (uintptr_t)made->emulation;
    if (!status)
        status = host_cublaslt.cublasLtMatmulDescCreate(&made->operation, fresh.compute_type,
                                                        fresh.scale_type);
    if (!status)
        status = set_changes(made->operation, LT_OPERATION, &wanted, &fresh, sizeof fresh);
    return status ? status : make_layouts(made, product->layouts, COUNT_OF(product->layouts));
}

cublasStatus_t descriptors_of_transform(struct host_descriptors *made,
                                        const struct lt_transform *transform)
{
    const struct lt_transformation *wanted = &transform->transformation;
    struct lt_transformation fresh = {.scale_type = wanted->scale_type};
    cublasStatus_t status = lt_unknown_in_transform(transform).status;
    if (!status)
        status = host_cublaslt.cublasLtMatrixTransformDescCreate(&made->transformation,
                                                                 fresh.scale_type);
    if (!status)
        status = set_changes(made->transformation, LT_TRANSFORMATION, wanted, &fresh, sizeof fresh);
    return status ? status : make_layouts(made, transform->layouts, COUNT_OF(transform->layouts));
}

cublasStatus_t descriptors_of_preference(struct host_descriptors *made,
                                         const struct lt_preference *preference)
{
    if (preference->search_mode > CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct lt_preference fresh = lt_new_preference();
    cublasStatus_t status = host_cublaslt.cublasLtMatmulPreferenceCreate(&made->preference);
    return status ? status
                  : set_changes(made->preference, LT_PREFERENCE, preference, &fresh, sizeof fresh);
}

void descriptors_destroy(const struct host_descriptors *made)
{
    if (made->operation)
        host_cublaslt.cublasLtMatmulDescDestroy(made->operation);
    if (made->emulation)
        host_cublaslt.cublasLtEmulationDescDestroy(made->emulation);
    for (int i = 0; i < LT_OPERANDS; i++)
        if (made->layouts[i])
            host_cublaslt.cublasLtMatrixLayoutDestroy(made->layouts[i]);
    if (made->preference)
        host_cublaslt.cublasLtMatmulPreferenceDestroy(made->preference);
    if (made->transformation)
        host_cublaslt.cublasLtMatrixTransformDescDestroy(made->transformation);
}
