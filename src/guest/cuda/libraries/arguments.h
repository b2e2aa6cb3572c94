/* A described call's arguments on their way to the worker, and its outputs on their way back. */
#pragma once

#include "base/buffer.h"
#include "guest/extension.h"
#include "protocol/description.h"

struct arguments {
    const struct forwarded *request;
    const struct described_call *call;
    bool device_scalars;
    struct span spans[MOST_ARGUMENTS];
    size_t output_size;
    bool has_outputs;
    bool is_doubtful; /* only the host's library can say what it makes of them */
};

/* Refuses what cannot be sent: a host pointer that is missing, or leads to too much. */
CUresult arguments_check(struct arguments *arguments, const struct forwarded *request,
                         bool device_scalars);

/* Fills the buffer with the head and then the arguments. May give up the lock before it begins. */
CUresult arguments_encode(const struct arguments *arguments, struct bytes head,
                          struct buffer *bytes);

/* After a failure, what the library only writes is left as the program had it. */
CUresult arguments_take_outputs(const struct arguments *arguments, struct bytes outputs,
                                bool succeeded);
