#include "host/worker/cuda/streams/ordering.h"

#include "host/worker/accounting/meter.h"

struct ordering orderings[MOST_COMMANDS];

unsigned places_none(const struct message *message)
{
    (void)message;
    return 0;
}

unsigned places_one(const struct message *message)
{
    (void)message;
    return 1;
}

unsigned places_by_size(const struct message *message)
{
    return 1 + message->fields.size / BYTES_PER_PLACE;
}

enum standing standing_always_free(const struct message *message)
{
    (void)message;
    return STANDING_FREE;
}
