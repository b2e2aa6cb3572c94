/* The older calls that go element by element: activations, and arithmetic on whole tensors. */
#pragma once

#include "softgpu/cudnn/pointwise.h"

struct pointwise activation_function(cudnnActivationDescriptor_t activation);
