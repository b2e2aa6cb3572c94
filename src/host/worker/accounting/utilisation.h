/* How busy the tenant's workers keep each GPU, which goes by the host's ordinal. */
#pragma once

#include <stdint.h>

/* Counts time that has just passed. */
void utilisation_add(unsigned gpu, uint64_t time, uint64_t now);

/* The percentage of about the last second, summed over the workers, up to 100. */
unsigned utilisation_read(unsigned gpu);
