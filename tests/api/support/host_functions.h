/* Host functions that hold a stream back, so that a test sees what happens in which order. */
#pragma once

#include <stdatomic.h>

/* Closed when zeroed. It gives way after ten seconds, so that a deadlock fails instead of hanging.
 */
struct gate {
    atomic_bool reached, open, gave_way;
};

void gate_hold(void *gate);
void gate_await_arrival(const struct gate *gate);

/* Fails the test if the gate has had to give way. */
void gate_open(struct gate *gate);

/* Sleeps for long enough that work which wrongly fails to wait gets ahead. */
void stall(void *unused);

/* Adds 1 to an atomic_int. */
void count_call(void *counter);
