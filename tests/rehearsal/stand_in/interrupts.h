/* The descriptors on which the driver sleeps until the GPU has done something. */
#pragma once

#include <stdbool.h>

/* Turns one of the driver's open device files into such a descriptor. */
void interrupt_open(int fd);
void interrupt_close(int fd);

bool is_interrupt(int fd);

/* Only the descriptors that are tied to finished work are woken. The others report faults. */
void interrupt_follow_work(int fd);
void interrupts_raise(void);
void interrupts_raise_all(void);

/* The real module clears an event when it is polled. Any other descriptor is left alone. */
void interrupt_acknowledge(int fd);
