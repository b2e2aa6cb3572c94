/* Where the calls of described libraries enter libcuda; see struct extension. */
#pragma once

#include "guest/extension.h"

int32_t library_forward(const struct forwarded *request);
int32_t library_recall(const struct forwarded *request);
CUresult library_find_on_device(uint64_t *address);
const struct device_info *library_object_device(const void *handle);
