/* Carries demands from the ledgers to each GPU's turns, and the gates back to the workers. */
#pragma once

#include "host/daemon/accounts.h"

/*
 * Call it after every event. Brings the gates and each account's device time up to date, and
 * returns when more will be due.
 */
uint64_t scheduler_tick(void);

/* For an account that is closing. */
void scheduler_forget(struct account *account);
