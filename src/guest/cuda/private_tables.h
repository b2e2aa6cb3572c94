/* What a program hears when something in it asks for one of the driver's private tables. */
#pragma once

#include <cuda.h>

/* Silent only for the tables that their askers go on without, as NVRTC does. */
CUresult private_table_refuse(const CUuuid *id);
