/* An execution is one message. The first of each plan waits for the host's status. */
#include "forwarders.h"
#include "guest/cudnn/graph_node.h"
#include "guest/cudnn/library.h"
#include "guest/extension.h"

enum {
    WORKSPACE_ALIGNMENT = 16
};

/* 0 if the pack has none. */
static uint64_t pointer_for(const struct node *pack, int64_t uid)
{
    const struct values *uids = node_get(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    for (int64_t i = 0; uids && i < uids->count; i++)
        if (uids->words[i] == uid)
            return node_get(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->words[i];
    return 0;
}

static cudnnStatus_t take_address(uint64_t *address, uint64_t alignment, bool *is_aligned)
{
    if (!*address)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the variant pack lacks a pointer");
    *is_aligned &= *address % max_u64(alignment, 1) == 0;
    return extension()->find_on_device(address) ? CUDNN_STATUS_EXECUTION_FAILED
                                                : CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t take_operand(const struct node *pack, const struct dnn_plan_operand *need,
                                  uint64_t *operand, bool *is_aligned)
{
    *operand = pointer_for(pack, need->uid);
    if (!need->value_size || !*operand)
        return take_address(operand, need->alignment, is_aligned);
    uint64_t value = 0;
    memcpy(&value, (const void *)*operand, min_u64(need->value_size, sizeof value));
    *operand = value;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t execute(cudnnHandle_t handle, struct guest_plan *plan, const struct node *pack)
{
    const struct values *given = node_get(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    uint64_t operands[DNN_MOST_OPERANDS];
    uint64_t workspace = given && plan->needs.workspace_size ? *given->words : 0;
    size_t count = min_u64(plan->needs.operand_count, DNN_MOST_OPERANDS);
    bool is_aligned = true;
    cudnnStatus_t status = plan->needs.workspace_size
                               ? take_address(&workspace, WORKSPACE_ALIGNMENT, &is_aligned)
                               : CUDNN_STATUS_SUCCESS;
    for (size_t i = 0; i < count && !status; i++)
        status = take_operand(pack, &plan->needs.operands[i], &operands[i], &is_aligned);
    if (status)
        return status;
    bool is_like_accepted = is_aligned && plan->was_accepted;
    status = forward_dnn_plan_execute(handle, plan->remote, operands, count, workspace,
                                      is_like_accepted);
    if (!status && !is_like_accepted)
        plan->was_accepted = true;
    return status;
}

cudnnStatus_t bare_cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t given_plan,
                                       cudnnBackendDescriptor_t given_pack)
{
    const struct node *plan = node_of(given_plan), *pack = node_of(given_pack);
    if (!handle || !plan || !pack || plan->kind != DNN_KIND(EXECUTION_PLAN) ||
        pack->kind != DNN_KIND(VARIANT_PACK))
        return CUDNN_STATUS_BAD_PARAM;
    if (!plan->is_finalised)
        return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
    return pack->is_finalised ? execute(handle, plan->plan, pack) : CUDNN_STATUS_BAD_PARAM;
}
