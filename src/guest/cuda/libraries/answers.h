/* What the host has answered to queries that depend on their arguments alone. Under the lock. */
#pragma once

#include "protocol/wire.h"

struct answer {
    int32_t status;
    struct bytes outputs;
};

/* The outputs last until the lock is given up. */
bool answers_recall(struct bytes question, struct answer *answer);

/* Takes copies, if memory allows. Past a limit, all earlier ones are forgotten. */
void answers_keep(struct bytes question, struct answer answer);
