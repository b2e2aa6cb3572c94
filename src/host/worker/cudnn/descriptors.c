#include "host/worker/cudnn/descriptors.h"

#include "api/cudnn/needs.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/cudnn/tensor.h"

/* The library's own setters check all but the ranks, by which they would read our arrays. */
static cudnnStatus_t set_filter(cudnnFilterDescriptor_t made, const struct dnn_filter *filter)
{
    if ((uint32_t)filter->rank > CUDNN_DIM_MAX || !dnn_element_size(filter->type) ||
        (uint32_t)filter->format > CUDNN_TENSOR_NHWC)
        return CUDNN_STATUS_BAD_PARAM;
    return DNN_HOST(cudnnSetFilterNdDescriptor, made, filter->type, filter->format, filter->rank,
                    filter->dimensions);
}

static cudnnStatus_t set_convolution(cudnnConvolutionDescriptor_t made,
                                     const struct dnn_convolution *given)
{
    if ((uint32_t)given->rank > DNN_MOST_SPATIAL)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = DNN_HOST(cudnnSetConvolutionNdDescriptor, made, given->rank, given->pads,
                                    given->strides, given->dilations, given->mode, given->type);
    if (!status)
        status = DNN_HOST(cudnnSetConvolutionGroupCount, made, given->groups);
    return status ? status : DNN_HOST(cudnnSetConvolutionMathType, made, given->math);
}

static cudnnStatus_t set_pooling(cudnnPoolingDescriptor_t made, const struct dnn_pooling *given)
{
    if ((uint32_t)given->rank > DNN_MOST_SPATIAL)
        return CUDNN_STATUS_BAD_PARAM;
    return DNN_HOST(cudnnSetPoolingNdDescriptor, made, given->mode, given->nans, given->rank,
                    given->window, given->pads, given->strides);
}

static cudnnStatus_t set_activation(cudnnActivationDescriptor_t made,
                                    const struct dnn_activation *given)
{
    cudnnStatus_t status =
        DNN_HOST(cudnnSetActivationDescriptor, made, given->mode, given->nans, given->coefficient);
    if (status || given->mode != CUDNN_ACTIVATION_SWISH)
        return status;
    return DNN_HOST(cudnnSetActivationDescriptorSwishBeta, made, given->swish_beta);
}

static cudnnStatus_t set_lrn(cudnnLRNDescriptor_t made, const struct dnn_lrn *given)
{
    return DNN_HOST(cudnnSetLRNDescriptor, made, given->width, given->alpha, given->beta, given->k);
}

static cudnnStatus_t set_operation(cudnnOpTensorDescriptor_t made,
                                   const struct dnn_operation *given)
{
    return DNN_HOST(cudnnSetOpTensorDescriptor, made, given->operation, given->type, given->nans);
}

static cudnnStatus_t set_reduction(cudnnReduceTensorDescriptor_t made,
                                   const struct dnn_reduction *given)
{
    return DNN_HOST(cudnnSetReduceTensorDescriptor, made, given->operation, given->type,
                    given->nans, given->indices, given->index_type);
}

/* This setter checks no dimension. */
static cudnnStatus_t set_transformer(cudnnSpatialTransformerDescriptor_t made,
                                     const struct dnn_transformer *given)
{
    if (given->rank != 4)
        return CUDNN_STATUS_NOT_SUPPORTED;
    for (int i = 0; i < given->rank; i++)
        if (given->dimensions[i] <= 0)
            return CUDNN_STATUS_BAD_PARAM;
    return DNN_HOST(cudnnSetSpatialTransformerNdDescriptor, made, CUDNN_SAMPLER_BILINEAR,
                    given->type, given->rank, given->dimensions);
}

#define EACH_KIND(KIND)                         \
    KIND(FILTER, Filter, filter)                \
    KIND(CONVOLUTION, Convolution, convolution) \
    KIND(POOLING, Pooling, pooling)             \
    KIND(ACTIVATION, Activation, activation)    \
    KIND(LRN, LRN, lrn)                         \
    KIND(OPERATION, OpTensor, operation)        \
    KIND(REDUCTION, ReduceTensor, reduction)    \
    KIND(TRANSFORMER, SpatialTransformer, transformer)

#define DEFINE_MAKER(KIND, Name, member)                                                          \
    static cudnnStatus_t make_##member(struct dnn_descriptors *made, const struct dnn_work *work) \
    {                                                                                             \
        cudnnStatus_t status = DNN_HOST(cudnnCreate##Name##Descriptor, &made->member);            \
        return status ? status : set_##member(made->member, &work->member);                       \
    }
#define LIST_MAKER(KIND, Name, member) [DNN_##KIND] = make_##member,
#define DESTROY(KIND, Name, member) \
    if (made->member)               \
        (void)DNN_HOST(cudnnDestroy##Name##Descriptor, made->member);

EACH_KIND(DEFINE_MAKER)

static cudnnStatus_t check_needs(const struct dnn_work *work)
{
    if (work->routine >= DNN_ROUTINES)
        return CUDNN_STATUS_BAD_PARAM;
    const struct dnn_needs *needs = &dnn_needs[work->routine];
    for (int i = 0; i < DNN_OPERANDS; i++)
        if (needs->operands >> i & 1 && !dnn_describes(work, i))
            return CUDNN_STATUS_BAD_PARAM;
    if (needs->kinds & ~work->kinds || work->mode > needs->last_mode)
        return CUDNN_STATUS_BAD_PARAM;
    if (work->variant <= needs->last_variant)
        return CUDNN_STATUS_SUCCESS;
    return needs->kinds & DNN_BIT(CONVOLUTION) ? CUDNN_STATUS_NOT_SUPPORTED
                                               : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t dnn_descriptors_make(struct dnn_descriptors *made, const struct dnn_work *work)
{
    static __typeof__(make_filter) *const makers[DNN_KINDS] = {EACH_KIND(LIST_MAKER)};
    *made = (struct dnn_descriptors){0};
    cudnnStatus_t status = check_needs(work);
    for (int i = 0; i < DNN_TENSORS && !status; i++)
        if (work->tensors[i].rank)
            status = dnn_tensor_make(&work->tensors[i], &made->tensors[i]);
    for (int i = 0; i < DNN_KINDS && !status; i++)
        if (work->kinds >> i & 1)
            status = makers[i](made, work);
    return status;
}

cudnnStatus_t dnn_descriptors_finish(const struct dnn_descriptors *made, cudnnStatus_t status)
{
    dnn_noted(status);
    for (int i = 0; i < DNN_TENSORS; i++)
        dnn_tensor_destroy(made->tensors[i]);
    EACH_KIND(DESTROY)
    return status;
}
