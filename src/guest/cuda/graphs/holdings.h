/* Things of the program's that last as long as the graphs that use them. The worker knows none. */
#pragma once

#include <cuda.h>

#include "base/buffer.h"

/* The references of a graph or an executable. A zeroed one has none. */
struct holdings {
    struct buffer each;
    CUevent launched;   /* after the latest launch */
    bool may_be_in_use; /* by a launch whose end cannot be known, so they are never dropped */
};

/* Takes a reference to each of the others' objects. False if memory has run out. */
bool holdings_share(struct holdings *holdings, const struct holdings *others);

/* After each launch of an executable that has some. It may give up the lock. */
void holdings_note_launch(struct holdings *holdings, CUstream stream);

/* Drops the references once the launches are over. It may give up the lock. */
void holdings_retire(struct holdings *holdings);

/* The same at once, where no launch can be running. */
void holdings_drop(struct holdings *holdings);
