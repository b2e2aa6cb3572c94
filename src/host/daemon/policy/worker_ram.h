/* What a tenant's programs cost the host in RAM: what they are charged, and their workers' own. */
#pragma once

#include "host/daemon/core/accounts.h"

/* What a worker with a context holds. Each counts for that at the least, as it may soon have one.
 */
void worker_ram_init(uint64_t least);

/* Of all of its workers and their relays. It measures those whose figures are old. */
uint64_t worker_ram_of_account(const struct account *account);
