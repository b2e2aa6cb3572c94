/* Handles, which are cuBLAS's own here, and descriptors. */
#include "softgpu/cublaslt/api.h"
/* After the exports. */
#include <stdlib.h>

#include "api/cublaslt/attributes.h"

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    return cublasCreate((cublasHandle_t *)handle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    return cublasDestroy((cublasHandle_t)handle);
}

static cublasStatus_t create(void *result, const void *fresh, size_t size)
{
    void *room = malloc(size);
    *(void **)result = room;
    return room ? lt_descriptor_init(room, size, fresh, size) : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t destroy(void *descriptor)
{
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t compute,
                                        cudaDataType scale)
{
    struct lt_operation fresh = lt_new_operation(compute, scale);
    return create(made, &fresh, sizeof fresh);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
    return destroy(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_OPERATION, attribute), operation, value, size);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading)
{
    struct lt_layout fresh = lt_new_layout(type, rows, columns, leading);
    return create(made, &fresh, sizeof fresh);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
{
    return destroy(layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_LAYOUT, attribute), layout, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made)
{
    struct lt_preference fresh = lt_new_preference();
    return create(made, &fresh, sizeof fresh);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
    return destroy(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_PREFERENCE, attribute), preference, value, size);
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t *made,
                                                 cudaDataType scale)
{
    struct lt_transformation fresh = {.scale_type = scale};
    return create(made, &fresh, sizeof fresh);
}

cublasStatus_t cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t transformation)
{
    return destroy(transformation);
}

cublasStatus_t
cublasLtMatrixTransformDescSetAttribute(cublasLtMatrixTransformDesc_t transformation,
                                        cublasLtMatrixTransformDescAttributes_t attribute,
                                        const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_TRANSFORMATION, attribute), transformation, value,
                            size);
}

cublasStatus_t cublasLtEmulationDescCreate(cublasLtEmulationDesc_t *made)
{
    struct lt_emulation fresh = lt_new_emulation();
    return create(made, &fresh, sizeof fresh);
}

cublasStatus_t cublasLtEmulationDescDestroy(cublasLtEmulationDesc_t emulation)
{
    return destroy(emulation);
}

cublasStatus_t cublasLtEmulationDescSetAttribute(cublasLtEmulationDesc_t emulation,
                                                 cublasLtEmulationDescAttributes_t attribute,
                                                 const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_EMULATION, attribute), emulation, value, size);
}

cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t *algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute,
                                                    const void *value, size_t size)
{
    return lt_attribute_set(lt_attribute_find(LT_ALGORITHM, attribute), algorithm, value, size);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algorithm,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute,
                                                    void *value, size_t size, size_t *written)
{
    return lt_attribute_get(lt_attribute_find(LT_ALGORITHM, attribute), algorithm, value, size,
                            written);
}
