/* Carries demands from the ledgers to each GPU's turns, and the gates back to the workers. */
#pragma once

#include "host/daemon/core/accounts.h"

/* Brings the gates and each account's device time up to date. Its timer does so when need be. */
void scheduler_update(void);

/*
 * After a bell, or a change to the account's workers or limits. The scheduler looks at no other
 * accounts than these, and those that want or have a GPU.
 */
void scheduler_notice(struct account *account);

/* For an account that is closing. */
void scheduler_forget(struct account *account);
