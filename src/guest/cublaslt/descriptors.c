/* Descriptors lie in the program's own memory, so making and changing one costs no message. */
#include "guest/cublaslt/descriptors.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/cublaslt/attributes.h"
#include "forwarders.h"
#include "guest/extension.h"

#define IS_CUDA_12 (VGPU_SONAME_MAJOR == 12)
#define OPERATION_SIZE \
    (IS_CUDA_12 ? offsetof(struct lt_operation, emulation) : sizeof(struct lt_operation))

_Static_assert(offsetof(struct lt_operation, emulation) <= 23 * sizeof(uint64_t), "CUDA 12.0");
_Static_assert(sizeof(struct lt_operation) <= sizeof(cublasLtMatmulDescOpaque_t), "operation");
_Static_assert(sizeof(struct lt_layout) <= sizeof(cublasLtMatrixLayoutOpaque_t), "layout");
_Static_assert(sizeof(struct lt_preference) <= sizeof(cublasLtMatmulPreferenceOpaque_t), "pref");
_Static_assert(sizeof(struct lt_emulation) <= sizeof(cublasLtEmulationDescOpaque_t), "emulation");
_Static_assert(sizeof(struct lt_algorithm) == sizeof(cublasLtMatmulAlgo_t), "algorithm");

/* CUDA 12 alone has these, for overlapping a product with other kernels. They stay 0 here. */
static const struct lt_attribute atomic_sync[] = {
    {"CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_NUM_CHUNKS_D_ROWS", LT_OPERATION, 27, 0, 4},
    {"CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_NUM_CHUNKS_D_COLS", LT_OPERATION, 28, 0, 4},
    {"CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_IN_COUNTERS_POINTER", LT_OPERATION, 29, 0, 8},
    {"CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_OUT_COUNTERS_POINTER", LT_OPERATION, 30, 0, 8},
};

static const struct lt_attribute *find_atomic_sync(int number)
{
    for (size_t i = 0; IS_CUDA_12 && i < COUNT_OF(atomic_sync); i++)
        if (atomic_sync[i].number == number)
            return &atomic_sync[i];
    return NULL;
}

static const struct lt_attribute *find(enum lt_kind kind, int number)
{
    if (IS_CUDA_12 && kind == LT_OPERATION && number == CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR)
        return NULL;
    return lt_attribute_find(kind, number);
}

static void report_number(const char *what, int number)
{
    char text[100];
    snprintf(text, sizeof text, "cuBLASLt's %s %d", what, number);
    extension()->report_unsupported(text);
}

static cublasStatus_t set(enum lt_kind kind, void *descriptor, int number, const void *value,
                          size_t size)
{
    static const char *const names[] = {
        [LT_OPERATION] = "matmul attribute",         [LT_LAYOUT] = "layout attribute",
        [LT_EMULATION] = "emulation attribute",      [LT_PREFERENCE] = "preference attribute",
        [LT_TRANSFORMATION] = "transform attribute", [LT_ALGORITHM] = "algorithm attribute"};
    const struct lt_attribute *attribute = find(kind, number);
    if (!attribute)
        report_number(names[kind], number);
    return lt_attribute_set(attribute, descriptor, value, size);
}

static cublasStatus_t create(void *result, const void *fresh, size_t size, size_t opaque_size)
{
    if (!result)
        return CUBLAS_STATUS_INVALID_VALUE;
    void *room = calloc(1, opaque_size);
    *(void **)result = room;
    return room ? lt_descriptor_init(room, opaque_size, fresh, size) : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t destroy(void *descriptor)
{
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t bare_cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t room, size_t size,
                                                    cublasComputeType_t compute, cudaDataType scale)
{
    struct lt_operation fresh = lt_new_operation(compute, scale);
    return lt_descriptor_init(room, size, &fresh, OPERATION_SIZE);
}

cublasStatus_t bare_cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made,
                                             cublasComputeType_t compute, cudaDataType scale)
{
    struct lt_operation fresh = lt_new_operation(compute, scale);
    return create(made, &fresh, sizeof fresh, sizeof **made);
}

cublasStatus_t bare_cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
    return destroy(operation);
}

cublasStatus_t bare_cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                                   cublasLtMatmulDescAttributes_t attribute,
                                                   const void *value, size_t size)
{
    const struct lt_attribute *uncarried = find_atomic_sync(attribute);
    if (!uncarried || !operation)
        return set(LT_OPERATION, operation, attribute, value, size);
    uint64_t given = 0;
    cublasStatus_t status = lt_attribute_set(uncarried, &given, value, size);
    if (!given)
        return status;
    extension()->report_unsupported(uncarried->name);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t bare_cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t operation,
                                                   cublasLtMatmulDescAttributes_t attribute,
                                                   void *value, size_t size, size_t *written)
{
    const struct lt_attribute *uncarried = find_atomic_sync(attribute);
    if (uncarried && operation)
        return lt_attribute_get(uncarried, &(uint64_t){0}, value, size, written);
    return lt_attribute_get(find(LT_OPERATION, attribute), operation, value, size, written);
}

cublasStatus_t bare_cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t room, size_t size,
                                                      cudaDataType type, uint64_t rows,
                                                      uint64_t columns, int64_t leading)
{
    struct lt_layout fresh = lt_new_layout(type, rows, columns, leading);
    return lt_descriptor_init(room, size, &fresh, sizeof fresh);
}

cublasStatus_t bare_cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type,
                                               uint64_t rows, uint64_t columns, int64_t leading)
{
    struct lt_layout fresh = lt_new_layout(type, rows, columns, leading);
    return create(made, &fresh, sizeof fresh, sizeof **made);
}

cublasStatus_t bare_cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
{
    return destroy(layout);
}

cublasStatus_t bare_cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                     cublasLtMatrixLayoutAttribute_t attribute,
                                                     const void *value, size_t size)
{
    return set(LT_LAYOUT, layout, attribute, value, size);
}

cublasStatus_t bare_cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t layout,
                                                     cublasLtMatrixLayoutAttribute_t attribute,
                                                     void *value, size_t size, size_t *written)
{
    return lt_attribute_get(find(LT_LAYOUT, attribute), layout, value, size, written);
}

cublasStatus_t bare_cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t room,
                                                          size_t size)
{
    struct lt_preference fresh = lt_new_preference();
    return lt_descriptor_init(room, size, &fresh, sizeof fresh);
}

cublasStatus_t bare_cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made)
{
    struct lt_preference fresh = lt_new_preference();
    return create(made, &fresh, sizeof fresh, sizeof **made);
}

cublasStatus_t bare_cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
    return destroy(preference);
}

cublasStatus_t
bare_cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                          cublasLtMatmulPreferenceAttributes_t attribute,
                                          const void *value, size_t size)
{
    return set(LT_PREFERENCE, preference, attribute, value, size);
}

cublasStatus_t
bare_cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t preference,
                                          cublasLtMatmulPreferenceAttributes_t attribute,
                                          void *value, size_t size, size_t *written)
{
    return lt_attribute_get(find(LT_PREFERENCE, attribute), preference, value, size, written);
}

cublasStatus_t bare_cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t room,
                                                             size_t size, cudaDataType scale)
{
    struct lt_transformation fresh = {.scale_type = scale};
    return lt_descriptor_init(room, size, &fresh, sizeof fresh);
}

cublasStatus_t bare_cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t *made,
                                                      cudaDataType scale)
{
    struct lt_transformation fresh = {.scale_type = scale};
    return create(made, &fresh, sizeof fresh, sizeof **made);
}

cublasStatus_t bare_cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t transformation)
{
    return destroy(transformation);
}

cublasStatus_t
bare_cublasLtMatrixTransformDescSetAttribute(cublasLtMatrixTransformDesc_t transformation,
                                             cublasLtMatrixTransformDescAttributes_t attribute,
                                             const void *value, size_t size)
{
    return set(LT_TRANSFORMATION, transformation, attribute, value, size);
}

cublasStatus_t
bare_cublasLtMatrixTransformDescGetAttribute(cublasLtMatrixTransformDesc_t transformation,
                                             cublasLtMatrixTransformDescAttributes_t attribute,
                                             void *value, size_t size, size_t *written)
{
    return lt_attribute_get(find(LT_TRANSFORMATION, attribute), transformation, value, size,
                            written);
}

cublasStatus_t bare_cublasLtEmulationDescInit_internal(cublasLtEmulationDesc_t room, size_t size)
{
    struct lt_emulation fresh = lt_new_emulation();
    return lt_descriptor_init(room, size, &fresh, sizeof fresh);
}

cublasStatus_t bare_cublasLtEmulationDescCreate(cublasLtEmulationDesc_t *made)
{
    struct lt_emulation fresh = lt_new_emulation();
    return create(made, &fresh, sizeof fresh, sizeof **made);
}

cublasStatus_t bare_cublasLtEmulationDescDestroy(cublasLtEmulationDesc_t emulation)
{
    return destroy(emulation);
}

cublasStatus_t bare_cublasLtEmulationDescSetAttribute(cublasLtEmulationDesc_t emulation,
                                                      cublasLtEmulationDescAttributes_t attribute,
                                                      const void *value, size_t size)
{
    return set(LT_EMULATION, emulation, attribute, value, size);
}

cublasStatus_t bare_cublasLtEmulationDescGetAttribute(cublasLtEmulationDesc_t emulation,
                                                      cublasLtEmulationDescAttributes_t attribute,
                                                      void *value, size_t size, size_t *written)
{
    return lt_attribute_get(find(LT_EMULATION, attribute), emulation, value, size, written);
}

cublasStatus_t
bare_cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t *algorithm,
                                          cublasLtMatmulAlgoConfigAttributes_t attribute,
                                          const void *value, size_t size)
{
    return set(LT_ALGORITHM, algorithm, attribute, value, size);
}

cublasStatus_t
bare_cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algorithm,
                                          cublasLtMatmulAlgoConfigAttributes_t attribute,
                                          void *value, size_t size, size_t *written)
{
    return lt_attribute_get(find(LT_ALGORITHM, attribute), algorithm, value, size, written);
}

cublasStatus_t product_gather(struct lt_product *product, cublasLtMatmulDesc_t operation,
                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d)
{
    if (!operation || !a || !b || !d)
        return CUBLAS_STATUS_INVALID_VALUE;
    *product = (struct lt_product){0};
    memcpy(&product->operation, operation, OPERATION_SIZE);
    if (product->operation.emulation)
        memcpy(&product->emulation, (void *)product->operation.emulation,
               sizeof product->emulation);
    const void *layouts[] = {a, b, c ? c : d, d};
    for (int i = 0; i < LT_OPERANDS; i++)
        memcpy(&product->layouts[i], layouts[i], sizeof(struct lt_layout));
    return refuse_unknown(lt_unknown_in_product(product));
}

cublasStatus_t refuse_unknown(struct lt_unknown unknown)
{
    if (unknown.status)
        report_number(unknown.what, unknown.value);
    return unknown.status;
}

cublasStatus_t from_host(cublasStatus_t status)
{
    size_t place = (size_t)status - LT_HOST_LACKS;
    if (place >= COUNT_OF(lt_attributes))
        return status;
    char text[150];
    snprintf(text, sizeof text, "With the host's release of cuBLASLt, %s",
             lt_attributes[place].name);
    extension()->report_unsupported(text);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}
