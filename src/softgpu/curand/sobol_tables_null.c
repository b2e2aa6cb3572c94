#include "softgpu/curand/sobol_tables.h"

static struct sobol_tables zeros;
struct sobol_tables *sobol_tables = &zeros;
