#include "host_functions.h"

#include <unistd.h>

#include "check.h"

static bool await(const atomic_bool *flag)
{
    for (int i = 0; i < 10000 && !*flag; i++)
        usleep(1000);
    return *flag;
}

void gate_hold(void *argument)
{
    struct gate *gate = argument;
    gate->reached = true;
    if (!await(&gate->open))
        gate->gave_way = true;
}

void gate_await_arrival(const struct gate *gate)
{
    assert_true(await(&gate->reached));
}

void gate_open(struct gate *gate)
{
    assert_false(gate->gave_way);
    gate->open = true;
}

void stall(void *unused)
{
    (void)unused;
    usleep(30000);
}

void count_call(void *counter)
{
    ++*(atomic_int *)counter;
}
