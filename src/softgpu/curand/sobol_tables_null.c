#include "softgpu/curand/sobol_tables.h"

struct sobol_tables sobol_tables;
