/* Execution plans. A job builds one, and compiles its kernels if it has to. */
#include <stdlib.h>

#include "generated/api/cudnn/host.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/cudnn/graph_recipe.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"

/* Estimates of the host memory that the library keeps. */
#define PLAN_COST (128 * KIB)
#define DESCRIPTOR_COST (8 * KIB)

struct dnn_plan {
    struct built built;
    struct charge charge;
    int64_t workspace_size;
    size_t operand_count;
    int64_t uids[DNN_MOST_OPERANDS];
    int64_t sizes[DNN_MOST_OPERANDS];
    bool is_by_value[DNN_MOST_OPERANDS];
};

/* Tensors that share an id share an operand, which must be large enough for each. */
static cudnnStatus_t add_operand(struct dnn_plan *plan, const struct graph_tensor *tensor,
                                 struct dnn_plan_needs *needs)
{
    size_t place = 0;
    while (place < plan->operand_count && plan->uids[place] != tensor->uid)
        place++;
    if (place == DNN_MOST_OPERANDS)
        return CUDNN_STATUS_NOT_SUPPORTED;
    if (place < plan->operand_count && plan->is_by_value[place] != tensor->is_by_value)
        return CUDNN_STATUS_BAD_PARAM;
    plan->operand_count += place == plan->operand_count;
    plan->uids[place] = tensor->uid;
    plan->is_by_value[place] = tensor->is_by_value;
    plan->sizes[place] = (int64_t)max_u64(plan->sizes[place], graph_tensor_bytes(tensor).end);
    struct dnn_plan_operand *need = &needs->operands[place];
    *need = (struct dnn_plan_operand){tensor->uid, max_u64(need->alignment, tensor->alignment),
                                      tensor->is_by_value ? plan->sizes[place] : 0};
    return CUDNN_STATUS_SUCCESS;
}

/* The library could take the operand for the virtual tensor, whose span nothing has checked. */
static bool shares_id_with_operand(const struct dnn_plan *plan, const struct graph_tensor *tensor)
{
    for (size_t i = 0; i < plan->operand_count; i++)
        if (plan->uids[i] == tensor->uid)
            return true;
    return false;
}

static cudnnStatus_t find_needs(struct dnn_plan *plan, struct dnn_plan_needs *needs)
{
    const struct built_descriptor *first = plan->built.each, *last = built_last(&plan->built);
    int64_t count;
    cudnnStatus_t status =
        host_cudnn.cudnnBackendGetAttribute(last->real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                            CUDNN_TYPE_INT64, 1, &count, &plan->workspace_size);
    for (const struct built_descriptor *each = first; each < last && !status; each++)
        if (each->kind == DNN_KIND(TENSOR) && !each->tensor.is_virtual)
            status = add_operand(plan, &each->tensor, needs);
    for (const struct built_descriptor *each = first; each < last && !status; each++)
        if (each->tensor.is_virtual && shares_id_with_operand(plan, &each->tensor))
            status = CUDNN_STATUS_BAD_PARAM;
    needs->workspace_size = plan->workspace_size;
    needs->operand_count = (int64_t)plan->operand_count;
    return !status && plan->workspace_size < 0 ? CUDNN_STATUS_NOT_SUPPORTED : status;
}

cudnnStatus_t dnn_plan_create(dnn_plan_t *made, cudnnHandle_t handle, const int64_t *recipe,
                              size_t recipe_length, struct dnn_plan_needs *needs)
{
    struct dnn_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    cudnnStatus_t status = dnn_noted(
        recipe_build(&plan->built, handle, recipe, recipe_length, DNN_KIND(EXECUTION_PLAN)));
    if (!status)
        status = find_needs(plan, needs);
    if (!status && charge_set(library_job_call(), &plan->charge,
                              PLAN_COST + plan->built.count * DESCRIPTOR_COST) != CUDA_SUCCESS)
        status = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    if (status)
        dnn_plan_destroy(plan);
    else
        *made = plan;
    return status;
}

cudnnStatus_t dnn_plan_destroy(dnn_plan_t plan)
{
    built_destroy(&plan->built);
    charge_force(&plan->charge, 0);
    free(plan);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t run(cudnnHandle_t handle, const struct dnn_plan *plan,
                         const uint64_t *addresses, uint64_t workspace)
{
    cudnnBackendDescriptor_t pack;
    int64_t count = (int64_t)plan->operand_count;
    cudnnStatus_t status = host_cudnn.cudnnBackendCreateDescriptor(DNN_KIND(VARIANT_PACK), &pack);
    if (status)
        return status;
    status = host_cudnn.cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS,
                                                 CUDNN_TYPE_INT64, count, plan->uids);
    if (!status)
        status = host_cudnn.cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
                                                     CUDNN_TYPE_VOID_PTR, count, addresses);
    if (!status)
        status = host_cudnn.cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                                                     CUDNN_TYPE_VOID_PTR, 1, &workspace);
    if (!status)
        status = host_cudnn.cudnnBackendFinalize(pack);
    if (!status)
        status = host_cudnn.cudnnBackendExecute(handle, built_last(&plan->built)->real, pack);
    dnn_noted(status);
    host_cudnn.cudnnBackendDestroyDescriptor(pack);
    return status;
}

static bool confine(uint64_t *address, int64_t size)
{
    return *address ? operand_confine(address, span_of(size)) : !size;
}

cudnnStatus_t dnn_plan_execute(cudnnHandle_t handle, dnn_plan_t plan, const uint64_t *operands,
                               size_t operand_count, uint64_t workspace_address,
                               int is_like_accepted)
{
    (void)is_like_accepted;
    if (operand_count != plan->operand_count || !confine(&workspace_address, plan->workspace_size))
        return CUDNN_STATUS_BAD_PARAM;
    /* On the stack, from which a capture may not copy, and each with room to spare. */
    _Alignas(16) uint64_t scalars[DNN_MOST_OPERANDS][2];
    uint64_t addresses[DNN_MOST_OPERANDS];
    for (size_t i = 0; i < operand_count; i++) {
        scalars[i][0] = operands[i];
        scalars[i][1] = 0;
        addresses[i] = plan->is_by_value[i] ? (uintptr_t)scalars[i] : operands[i];
        if (!plan->is_by_value[i] && !confine(&addresses[i], plan->sizes[i]))
            return CUDNN_STATUS_BAD_PARAM;
    }
    return run(handle, plan, addresses, workspace_address);
}
