/* cuSPARSE's functions, declared as exports. The build puts it first in each source. */
#pragma once

#pragma GCC visibility push(default)
#include "api/cusparse/problem.h"
#pragma GCC visibility pop
