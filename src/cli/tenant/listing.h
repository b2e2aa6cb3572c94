/* vgpu tenant list: the stored tenants, and what they are using if vgpud runs. */
#pragma once

#include "cli/tenant/request.h"

bool listing_print(const struct request *request, struct error *error);
