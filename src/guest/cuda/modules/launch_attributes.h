/* The attributes that cuLaunchKernelEx takes. */
#pragma once

#include "guest/core/context.h"

CUresult launch_attributes_check(const CUlaunchConfig *config, const struct device_info *device,
                                 bool *cooperative);

/* An event that the kernel may trigger early is recorded once it has ended, which CUDA allows. */
CUresult launch_attributes_record_events(const CUlaunchConfig *config, CUstream stream);

/* What a kernel node has of the hints that launches leave out. */
CUresult launch_attribute_default(CUlaunchAttributeID id, CUlaunchAttributeValue *value);
