#include "host/worker/cudnn/graph_tensor.h"

#define BIT(name) (1U << ((name)-CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT))

/* The library does not say that it packs booleans, so each counts as a byte. */
static const uint8_t bits[CUDNN_DATA_COMPLEX_FP64 + 1] = {
    [CUDNN_DATA_FLOAT] = 32,    [CUDNN_DATA_DOUBLE] = 64,       [CUDNN_DATA_HALF] = 16,
    [CUDNN_DATA_INT8] = 8,      [CUDNN_DATA_INT32] = 32,        [CUDNN_DATA_UINT8] = 8,
    [CUDNN_DATA_BFLOAT16] = 16, [CUDNN_DATA_INT64] = 64,        [CUDNN_DATA_BOOLEAN] = 8,
    [CUDNN_DATA_FP8_E4M3] = 8,  [CUDNN_DATA_FP8_E5M2] = 8,      [CUDNN_DATA_FP8_E8M0] = 8,
    [CUDNN_DATA_FP4_E2M1] = 4,  [CUDNN_DATA_INT4] = 4,          [CUDNN_DATA_UINT4] = 4,
    [CUDNN_DATA_UINT32] = 32,   [CUDNN_DATA_COMPLEX_FP32] = 64, [CUDNN_DATA_COMPLEX_FP64] = 128,
};

bool graph_tensor_note(struct graph_tensor *tensor, int64_t name, const int64_t *values,
                       int64_t count)
{
    switch (name) {
    case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT:
        tensor->alignment = *values;
        break;
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
        tensor->type = (int32_t)*values;
        break;
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
        tensor->rank = count;
        memcpy(tensor->dimensions, values, count * sizeof *values);
        break;
    case CUDNN_ATTR_TENSOR_STRIDES:
        tensor->stride_count = count;
        memcpy(tensor->strides, values, count * sizeof *values);
        break;
    case CUDNN_ATTR_TENSOR_VECTOR_COUNT:
        tensor->vector_count = *values;
        break;
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
        tensor->uid = *values;
        break;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
        tensor->is_virtual = *values;
        break;
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE:
        tensor->is_by_value = *values;
        break;
    case CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC:
        tensor->is_ragged = true;
        break;
    default:
        return true;
    }
    bool is_first = !(tensor->given & BIT(name));
    tensor->given |= BIT(name);
    return is_first;
}

struct span graph_tensor_bytes(const struct graph_tensor *tensor)
{
    struct span strided = span_of(1), packed = span_of(1);
    for (int64_t i = 0; i < tensor->rank; i++) {
        strided = span_repeat(strided, tensor->dimensions[i], tensor->strides[i]);
        packed = span_repeat(packed, tensor->dimensions[i], packed.end);
    }
    /* An input may overlap itself, but the library may clear an output as if it were packed. */
    wide count = tensor->is_written && packed.end > strided.end ? packed.end : strided.end;
    if (count == SPAN_LIMIT)
        return span_of(SPAN_LIMIT);
    return span_of((count * max_u64(tensor->vector_count, 1) * bits[tensor->type] + 7) / 8);
}

cudnnStatus_t graph_tensor_check(const struct graph_tensor *tensor)
{
    uint32_t needed = BIT(CUDNN_ATTR_TENSOR_DATA_TYPE) | BIT(CUDNN_ATTR_TENSOR_DIMENSIONS) |
                      BIT(CUDNN_ATTR_TENSOR_UNIQUE_ID);
    if ((tensor->given & needed) != needed || tensor->rank != tensor->stride_count ||
        (tensor->is_by_value && (tensor->is_virtual || tensor->is_ragged)))
        return CUDNN_STATUS_BAD_PARAM;
    if (tensor->is_virtual)
        return CUDNN_STATUS_SUCCESS;
    struct graph_tensor whole = *tensor;
    whole.is_written = tensor->is_by_value;
    int64_t most = tensor->is_by_value ? (int64_t)sizeof(uint64_t) : SPAN_LIMIT - 1;
    return bits[tensor->type] && graph_tensor_bytes(&whole).end <= most
               ? CUDNN_STATUS_SUCCESS
               : CUDNN_STATUS_NOT_SUPPORTED;
}
