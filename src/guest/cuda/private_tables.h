/* What a program hears when something in it asks for one of the driver's private tables. */
#pragma once

#include <cuda.h>

/* Silent unless the asker is known to fail without the table. NVRTC, for one, goes on. */
CUresult private_table_refuse(const CUuuid *id);
